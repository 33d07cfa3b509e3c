package optimize

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"edged/release/check"
)

// useLabels measures a classifier by its accuracy, if every sample has a label and the labels make sense.
func (b *bench) useLabels(files []string) error {
	names, err := b.source.Classify.ReadLabels(b.source.dir)
	if err != nil {
		return err
	}
	samples := slices.Concat(b.calibration, b.heldBack)
	l, err := b.label(samples, files, newClassIndex(names))
	if l == nil || err != nil {
		return err
	}
	if len(b.original[0].Labels) == 1 {
		b.Say("The model gives one score, not one for each class, so labels are not used.")
		return nil
	}
	for _, answer := range b.original {
		l.chosen = append(l.chosen, check.Decision(answer).Index)
	}
	l.classCount = max(len(names), len(b.original[0].Labels))
	believed, err := l.believe(b.Say)
	if !believed {
		return err
	}
	b.setMeasure(accuracy)
	b.compare = check.Accuracy(b.original, l.truth)
	right := b.ownTally().Credit.Count
	if right == 0 {
		return fmt.Errorf("the original gets none of the %d held-back samples right, so there is nothing to compare: add samples", b.HeldBack)
	}
	if right < b.HeldBack {
		b.Say("The original gets %d of those right. Only they can vouch for a candidate.", right)
	}
	return nil
}

// label finds each sample's class, in labels.csv or else in the name of its folder. It returns nil unless all have one.
func (j *job) label(samples []sample, files []string, classes classIndex) (*labelling, error) {
	listed, err := readLabelsFile(j.Samples, files, classes)
	if err != nil {
		return nil, err
	}
	l := &labelling{classes: classes, fromFolders: listed == nil}
	var unlabelled []string
	for _, s := range samples {
		class, known := listed[s.file]
		if l.fromFolders {
			class, known = classes.find(path.Base(path.Dir(s.file)))
		}
		if !known {
			unlabelled = append(unlabelled, s.file)
		}
		l.truth = append(l.truth, class)
	}
	switch {
	case unlabelled == nil:
		return l, nil
	case !l.fromFolders:
		j.Say("%d of %d samples, such as %s, have no class in %s, so labels are not used.", len(unlabelled), len(samples), unlabelled[0], labelsFile)
	case slices.ContainsFunc(samples, func(s sample) bool { return strings.Contains(s.file, "/") }):
		j.Say("%d of %d samples, such as %s, are in no folder named after a class, so labels are not used.", len(unlabelled), len(samples), unlabelled[0])
	}
	return nil, nil
}

func (j *job) mentionUnusedLabels() {
	if j.source.Classify == nil && findLabelsFile(j.Samples) != "" {
		j.Say("%s is not used: only a classifier's samples have labels, and the task is %q.", labelsFile, j.source.Task)
	}
}

// classIndex finds a class by what people call it.
type classIndex struct {
	names []string // nil if the release has none
	byKey map[string]int
}

// newClassIndex also knows "tabby, tabby cat" as "tabby", unless another class has that very name.
func newClassIndex(names []string) classIndex {
	index := classIndex{names: names, byKey: map[string]int{}}
	for class, name := range names {
		first, _, _ := strings.Cut(name, ",")
		index.byKey[classKey(first)] = class
	}
	for class, name := range names {
		index.byKey[classKey(name)] = class
	}
	return index
}

// wholeNumber allows for pandas and spreadsheets, which write 3 as 3.0 or 3,00.
var wholeNumber = regexp.MustCompile(`^(\d+)([.,]0+)?$`)

func parseWhole(text string) (int, bool) {
	match := wholeNumber.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return 0, false
	}
	number, err := strconv.Atoi(match[1])
	return number, err == nil
}

// find takes a class's name, or else its number.
func (c classIndex) find(text string) (int, bool) {
	class, known := c.byKey[classKey(text)]
	if known {
		return class, true
	}
	number, isNumber := parseWhole(text)
	return number, isNumber && (c.names == nil || number < len(c.names))
}

func (c classIndex) describe(class int) string {
	if class >= 0 && class < len(c.names) {
		return fmt.Sprintf("%d (%s)", class, c.names[class])
	}
	return strconv.Itoa(class)
}

func classKey(name string) string {
	return foldText(norm.NFC.String(strings.ReplaceAll(name, "_", " ")))
}
