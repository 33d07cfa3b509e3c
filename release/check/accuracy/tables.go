package accuracy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"edged/release/check/score"
)

// Table is some of a report's figures, as the terminal and the page both show them.
type Table struct {
	Caption string
	Rows    [][]string // the first is the heading
}

// mostRows bounds a table by class. The report's JSON has every class.
const mostRows = 80

func decimal(value float64) string { return fmt.Sprintf("%.3f", value) }

func decimals(values ...float64) []string {
	var cells []string
	for _, value := range values {
		cells = append(cells, decimal(value))
	}
	return cells
}

// Tables returns the variants' figures, and then those by class.
func (r *Report) Tables() []Table {
	tables := []Table{r.summary()}
	switch r.Measure {
	case score.Characters:
	case score.Top1:
		for _, v := range r.Variants {
			tables = append(tables, confusionOf(v))
		}
	default:
		tables = append(tables, r.byClass())
	}
	return tables
}

// own is the figures by the variant's measure, if that ranks detections.
func (v Variant) own() *score.Precision { return cmp.Or(v.Masks, v.Keypoints, v.Boxes) }

func (r *Report) summary() Table {
	var t Table
	for _, v := range r.Variants {
		heading, cells := r.summaryOf(v)
		if best := r.Variants[0].Value; len(r.Variants) > 1 && r.Measure != score.Characters && best > 0 {
			heading = append(heading, "OF THE FIRST")
			cells = append(cells, fmt.Sprintf("%.1f%%", 100*v.Value/best))
		}
		if t.Rows == nil {
			t.Rows = append(t.Rows, slices.Concat([]string{"VARIANT"}, heading))
		}
		t.Rows = append(t.Rows, slices.Concat([]string{v.Name}, cells))
	}
	if r.Measure.Ranks() {
		t.Caption = fmt.Sprintf("%s ranks answers down to a score of %g, as COCO does. SERVED is the same for what callers get, from min_score %g, "+
			"and so are precision and recall, at an overlap of 0.5.", r.Measure, min(score.LeastScore, *r.MinScore), *r.MinScore)
	}
	return t
}

func (r *Report) summaryOf(v Variant) (heading, cells []string) {
	switch r.Measure {
	case score.Top1:
		return []string{"TOP-1", "TOP-5"}, decimals(v.Top1, v.Top5)
	case score.Characters:
		return []string{"CHARACTER ERRORS", "WORD ERRORS", "EXACT"}, decimals(v.CharacterRate, v.WordRate, v.Exact)
	case score.Regions:
		return []string{"MEAN IoU"}, decimals(v.MeanIoU)
	}
	p := v.own()
	heading = []string{strings.Replace(strings.ToUpper(string(r.Measure)), "MAP", "mAP", 1), "AT 0.5", "AT 0.75", "SERVED", "PRECISION", "RECALL"}
	cells = decimals(p.MAP, p.MAP50, p.MAP75, p.ServedMAP, p.Precision, p.Recall)
	if p != v.Boxes {
		heading = append(heading, "BOX mAP")
		cells = append(cells, decimal(v.Boxes.MAP))
	}
	return heading, cells
}

// byClass relies on every variant having the same classes in the same order, since both come from the labels.
func (r *Report) byClass() Table {
	t := Table{Caption: "AP and recall by class", Rows: [][]string{{"CLASS", "LABELS"}}}
	if r.Measure == score.Regions {
		t = Table{Caption: "IoU and recall by class", Rows: [][]string{{"CLASS", "PIXELS"}}}
	}
	for _, v := range r.Variants {
		t.Rows[0] = append(t.Rows[0], v.Name)
		add := func(i int, name string, count int, figures ...float64) {
			if i+1 == len(t.Rows) {
				t.Rows = append(t.Rows, []string{name, strconv.Itoa(count)})
			}
			t.Rows[i+1] = append(t.Rows[i+1], strings.Join(decimals(figures...), " "))
		}
		if v.Overlaps != nil {
			for i, class := range v.ByClass {
				add(i, class.Name, class.Pixels, class.IoU, class.Recall)
			}
			continue
		}
		for i, class := range v.own().ByClass {
			add(i, class.Name, class.Labels, class.AP, class.Recall)
		}
	}
	return t.shortened()
}

func (t Table) shortened() Table {
	if len(t.Rows) > 1+mostRows {
		t.Caption += fmt.Sprintf(" (the first %d of %d; --json has all)", mostRows, len(t.Rows)-1)
		t.Rows = t.Rows[:1+mostRows]
	}
	return t
}

// confusionOf has a column for each answer, unless there are too many to read.
func confusionOf(v Variant) Table {
	const mostColumns = 12
	var answers []string
	for _, row := range v.Confusion {
		answers = append(answers, row.Label)
	}
	for _, row := range v.Confusion {
		for _, answer := range slices.Sorted(maps.Keys(row.Answers)) {
			if len(answers) <= mostColumns && !slices.Contains(answers, answer) {
				answers = append(answers, answer)
			}
		}
	}
	if len(answers) > mostColumns {
		return mistakesOf(v)
	}
	t := Table{Caption: "What " + v.Name + " answers to each label", Rows: [][]string{slices.Concat([]string{"LABEL", "RECALL"}, answers)}}
	for _, row := range v.Confusion {
		cells := []string{row.Label, decimal(row.Recall)}
		for _, answer := range answers {
			cells = append(cells, strconv.Itoa(row.Answers[answer]))
		}
		t.Rows = append(t.Rows, cells)
	}
	return t
}

func mistakesOf(v Variant) Table {
	const mostNamed = 3
	t := Table{Caption: "What " + v.Name + " mistakes each label for, the worst first", Rows: [][]string{{"LABEL", "SAMPLES", "RECALL", "MISTAKEN FOR"}}}
	rows := slices.Clone(v.Confusion)
	slices.SortStableFunc(rows, func(a, b score.ConfusionRow) int { return cmp.Compare(a.Recall, b.Recall) })
	for _, row := range rows {
		wrong := slices.DeleteFunc(slices.Sorted(maps.Keys(row.Answers)), func(answer string) bool { return answer == row.Label })
		slices.SortStableFunc(wrong, func(a, b string) int { return row.Answers[b] - row.Answers[a] })
		var named []string
		for _, answer := range wrong[:min(len(wrong), mostNamed)] {
			named = append(named, fmt.Sprintf("%.30s (%d)", answer, row.Answers[answer]))
		}
		if len(wrong) > mostNamed {
			named = append(named, "...")
		}
		t.Rows = append(t.Rows, []string{row.Label, strconv.Itoa(row.Samples), decimal(row.Recall), strings.Join(named, ", ")})
	}
	return t.shortened()
}

// Opening says what was measured, and on what.
func (r *Report) Opening() string {
	first := r.Variants[0]
	images := fmt.Sprintf("%d images", first.Samples)
	if first.Samples == 1 {
		images = "1 image"
	}
	return fmt.Sprintf("Checked %s %s on %s, on %s in %s. The labels are %s.", r.Model, r.Version, images, first.Backend, first.Precision, r.Source)
}

// describeUnexpected names what a model found that nobody was asked to label.
func describeUnexpected(counts map[string]int) []string {
	const mostNamed = 8
	names := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(names, func(a, b string) int { return counts[b] - counts[a] })
	var words []string
	for _, name := range names[:min(len(names), mostNamed)] {
		words = append(words, fmt.Sprintf("%.40q (%d)", name, counts[name]))
	}
	if len(names) > mostNamed {
		words = append(words, fmt.Sprintf("and %d more", len(names)-mostNamed))
	}
	if words == nil {
		return nil
	}
	return []string{"The labels never name these answers, so they count as neither right nor wrong: " + strings.Join(words, ", ") + "."}
}
