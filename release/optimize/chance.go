package optimize

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"edged/release/check"
	"edged/release/check/dataset"
)

// labelling sets the samples' labels beside the classes that the original chose for them.
type labelling struct {
	classes       *dataset.Classes
	classCount    int    // at least this many
	source        string // of the labels
	truth, chosen []int
}

// leastLead is how far from chance towards every answer right the original must get: Cohen's kappa.
const leastLead = 0.2

// mostly is the share of samples from which a pattern is named as a cause.
const mostly = 0.7

// believe reports whether the original does clearly better than chance by these labels. It is an error if it does no better.
func (l *labelling) believe(say func(string, ...any)) (bool, error) {
	count := len(l.truth)
	right := l.matching(0)
	accuracy := check.ShareOf(right, count)
	chance := l.chance()
	if accuracy.Estimate()-chance < leastLead*(1-chance) {
		return false, fmt.Errorf("by the samples' labels the original gets %d of %d right, which is about what chance would: %s", right, count, l.likelyCause())
	}
	if accuracy.LowerBound() <= chance {
		say("The original gets %d of %d right, which is too few to tell from chance, so labels are not used.", right, count)
		return false, nil
	}
	for _, label := range l.labels() {
		answers := l.answersTo(label)
		if len(answers) >= check.FewestToLose && !slices.Contains(answers, label) {
			class, _ := commonest(answers)
			say("The original gets none of the %d samples labelled %s right, and mostly answers %s. Check that label: no candidate is measured on them.",
				len(answers), l.describe(label), l.describe(class))
		}
	}
	return true, nil
}

// matching counts the samples whose label is the original's answer plus shift.
func (l *labelling) matching(shift int) int {
	count := 0
	for i, label := range l.truth {
		if label == l.chosen[i]+shift {
			count++
		}
	}
	return count
}

func (l *labelling) labels() []int { return slices.Compact(slices.Sorted(slices.Values(l.truth))) }

func (l *labelling) answersTo(label int) []int {
	var answers []int
	for i, class := range l.chosen {
		if l.truth[i] == label {
			answers = append(answers, class)
		}
	}
	return answers
}

// chance is the accuracy that the original's answers would have if they were dealt to the samples at random.
// With one label that changes nothing, so it is then that of a blind guess.
func (l *labelling) chance() float64 {
	if len(l.labels()) == 1 {
		return 1 / float64(l.classCount)
	}
	answered := countOf(l.chosen)
	pairs := 0
	for _, label := range l.truth {
		pairs += answered[label]
	}
	return float64(pairs) / float64(len(l.truth)*len(l.truth))
}

func (l *labelling) likelyCause() string {
	enough := mostly * float64(len(l.truth))
	labels := l.labels()
	favourite, times := commonest(l.chosen)
	switch {
	case float64(l.matching(1)) >= enough && len(labels) > 1:
		return "each label is one more than the model's class, so they seem to count from 1: count them from 0, or use the classes' names"
	case float64(l.matching(-1)) >= enough && len(labels) > 1:
		return "each label is one less than the model's class, so the model seems to have a background class first: count it too"
	case float64(times) >= enough && len(labels) > 1:
		return fmt.Sprintf("it answers %s for %d of them: check the image settings in model.toml, or how the tensors were prepared", l.describe(favourite), times)
	}
	consistent := 0
	example := ""
	for _, label := range labels {
		class, times := commonest(l.answersTo(label))
		if times > 1 {
			consistent += times
		}
		if class != label && example == "" {
			example = fmt.Sprintf("those labelled %s are mostly %s to the model", l.describe(label), l.describe(class))
		}
	}
	switch {
	case float64(consistent) >= enough && example != "":
		return example + ", so the labels and the release seem to order or number their classes differently: correct one of them"
	case l.source == dataset.FromFolders:
		return fmt.Sprintf("the folders' names were taken for classes, such as %s: if they are not, rename them, as in batch-0; "+
			"if they are, check the image settings in model.toml", l.describe(labels[0]))
	}
	return "check that each row of the " + l.source + " has its own file's class, numbered as the model does, and check the image settings in model.toml"
}

func (l *labelling) describe(class int) string {
	if class >= 0 && class < l.classes.Count() {
		return fmt.Sprintf("%d (%s)", class, l.classes.Name(class))
	}
	return strconv.Itoa(class)
}

func countOf(classes []int) map[int]int {
	counts := map[int]int{}
	for _, class := range classes {
		counts[class]++
	}
	return counts
}

func commonest(classes []int) (class, times int) {
	counts := countOf(classes)
	class = slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b int) int { return cmp.Compare(counts[a], counts[b]) })
	return class, counts[class]
}
