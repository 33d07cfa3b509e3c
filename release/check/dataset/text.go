package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The layouts of a line of text that labels one object.
const (
	layoutYOLO    = "YOLO text"                          // a class, and fractions: a centre and a size, or an outline
	layoutCorners = `"class left top right bottom" text` // in pixels
	layoutDOTA    = "DOTA text"                          // four corners in pixels, a class, and whether it is difficult
)

// largestFraction allows for objects that reach past the image. No object in pixels lies wholly this near the corner.
const largestFraction = 2

// textLabels reads the files of one set, which must all have one layout.
type textLabels struct {
	vocabulary
	layout string
}

func readTextLabels(r *reading) (string, error) {
	files := r.companions([]string{".txt"}, []string{"labels", "labelTxt", "ground-truth"})
	first := slices.IndexFunc(r.images, func(image string) bool { return files[image] != "" })
	if first < 0 {
		return "", nil
	}
	var t textLabels
	var err error
	t.vocabulary, err = r.findVocabulary(files[r.images[first]])
	if err != nil {
		return "", err
	}
	read, err := r.readCompanions(files, t.parse)
	if err != nil {
		return "", err
	}
	r.addEmptyScenes()
	r.Sigmas = t.sigmas
	if t.layout == "" {
		return r.describe("empty text", read), nil
	}
	if t.layout != layoutYOLO || t.names == nil {
		r.numbered = t.layout == layoutYOLO && !r.hasNames()
		return r.describe(t.layout, read), nil
	}
	for _, name := range t.names {
		r.declared = append(r.declared, name)
	}
	return r.describe(t.layout, read) + ", with the names in " + r.within(t.file), nil
}

// hasNames reports whether any object's label is more than a number.
func (r *reading) hasNames() bool {
	for _, s := range r.samples {
		for _, o := range s.objects {
			if _, isNumber := parseWhole(o.Name); !isNumber {
				return true
			}
		}
	}
	return false
}

func (t *textLabels) parse(s *Sample, text string) error {
	seen := map[string]bool{} // Ultralytics drops a repeated line too
	for i, line := range strings.Split(text, "\n") {
		fields := fieldsOf(line)
		key := strings.Join(fields, " ")
		if len(fields) == 0 || seen[key] || isRemark(key) {
			continue
		}
		seen[key] = true
		o, layout, err := t.parseLine(fields)
		if err == nil && t.layout != "" && layout != t.layout {
			err = fmt.Errorf("it is %s, but earlier labels are %s: save all in one way", layout, t.layout)
		}
		if err == nil {
			err = s.add(o)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
		t.layout = layout
		if layout == layoutYOLO {
			s.frame = fractions
		}
	}
	return nil
}

// isRemark knows comments, and the heading of DOTA's files.
func isRemark(line string) bool {
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "imagesource:") || strings.HasPrefix(line, "gsd:")
}

// fieldsOf splits a line at spaces, or else at semicolons or commas.
func fieldsOf(line string) []string {
	const leastFields = 5
	for _, separator := range []string{";", ","} {
		fields := strings.Split(line, separator)
		// Between spaces, a comma is a decimal one.
		hasSpaces := func(field string) bool { return len(strings.Fields(field)) > 1 }
		if len(fields) >= leastFields && !slices.ContainsFunc(fields[1:leastFields-1], hasSpaces) {
			line = strings.Join(fields, " ")
			break
		}
	}
	return strings.Fields(line)
}

// parseNumber takes a decimal comma too.
func parseNumber(text string) (float64, bool) {
	number, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(text), ",", ".", 1), 64)
	return number, err == nil && checkCoordinates(number) == nil
}

// leadingNumbers reads fields until one is no number.
func leadingNumbers(fields []string) []float64 {
	var numbers []float64
	for _, field := range fields {
		number, isNumber := parseNumber(field)
		if !isNumber {
			break
		}
		numbers = append(numbers, number)
	}
	return numbers
}

func areFractions(numbers []float64) bool { return slices.Max(numbers) <= largestFraction }

var errLayout = errors.New("it is no label: write a class, and then YOLO's centre, width and height as fractions, or left, top, right and bottom in pixels")

func (t *textLabels) parseLine(fields []string) (o Object, layout string, err error) {
	const corners = 8
	numbers := leadingNumbers(fields)
	switch {
	case len(numbers) == len(fields) && len(numbers) > 4 && areFractions(numbers[1:5]):
		o, err = t.parseYOLO(numbers[1:])
		if err == nil {
			o.Name, err = t.nameOf(numbers[0])
		}
		return o, layoutYOLO, err
	case len(numbers) == corners && len(fields) > corners:
		o, err = parseDOTA(numbers, fields[corners:])
		return o, layoutDOTA, err
	case fields[len(fields)-1] == "difficult":
		o.Optional = true
		fields = fields[:len(fields)-1]
	}
	nameEnds := max(len(fields)-4, 0)
	box := leadingNumbers(fields[nameEnds:])
	if nameEnds == 0 || len(box) != 4 || len(numbers) > 5 {
		return o, "", errLayout
	}
	name := strings.Join(fields[:nameEnds], " ")
	if areFractions(box) {
		o.Box, err = cornerBox(box[0]-box[2]/2, box[1]-box[3]/2, box[0]+box[2]/2, box[1]+box[3]/2)
		o.Name = name
		return o, layoutYOLO, err
	}
	o.Name = strings.Trim(name, `"`)
	o.Box, err = cornerBox(box[0], box[1], box[2], box[3])
	if err != nil {
		err = fmt.Errorf("%w: in pixels, give left, top, right and bottom, and not a width and a height", err)
	}
	return o, layoutCorners, err
}

func parseDOTA(corners []float64, rest []string) (o Object, err error) {
	difficulty, given := parseWhole(rest[len(rest)-1])
	if given {
		rest = rest[:len(rest)-1]
	}
	o = Object{Label: Label{Name: strings.Join(rest, " ")}, Outlines: [][]float64{corners}, Optional: difficulty > 0}
	o.Box, err = boxAround(corners)
	return o, err
}

// parseYOLO takes the numbers after the class.
func (t *textLabels) parseYOLO(numbers []float64) (o Object, err error) {
	afterBox := len(numbers) - 4
	switch {
	case afterBox == 0:
	case t.points > 0 && (afterBox == 2*t.points || afterBox == 3*t.points):
		o.Keypoints = keypointsOf(numbers[4:], afterBox/t.points)
	case t.points > 0:
		return o, fmt.Errorf("it has %d numbers after its box, but %d key points take %d or %d: use labels of the model's skeleton", afterBox, t.points, 2*t.points, 3*t.points)
	case afterBox == 1:
		return o, errors.New("it has a fifth number after its class, as a model's own results do: remove it, or give a rotated box as its four corners")
	case afterBox%2 == 0 && areFractions(numbers):
		o.Outlines = [][]float64{numbers}
		o.Box, err = boxAround(numbers)
		return o, err
	default:
		return o, fmt.Errorf("its %d numbers after the class are neither a box nor an outline: if they hold key points, add a data.yaml with kpt_shape", len(numbers))
	}
	x, y, width, height := numbers[0], numbers[1], numbers[2], numbers[3]
	o.Box, err = cornerBox(x-width/2, y-height/2, x+width/2, y+height/2)
	return o, err
}
