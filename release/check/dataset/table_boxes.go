package dataset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// boxHeadings lists the keys that tools head a box's columns with, and whether the last two are a width and a height.
var boxHeadings = []struct {
	keys   [4]string
	isSize bool
}{
	{keys: [4]string{"xmin", "ymin", "xmax", "ymax"}},
	{keys: [4]string{"x1", "y1", "x2", "y2"}},
	{keys: [4]string{"left", "top", "right", "bottom"}},
	{keys: [4]string{"bboxx", "bboxy", "bboxwidth", "bboxheight"}, isSize: true},
	{keys: [4]string{"left", "top", "width", "height"}, isSize: true},
	{keys: [4]string{"xmin", "ymin", "w", "h"}, isSize: true},
}

// boxColumns says where a table has its boxes.
type boxColumns struct {
	sides  [4]int
	isSize bool
}

func readBoxTables(r *reading) (string, error) {
	source, err := r.readTables(r.addBoxes)
	if source != "" {
		r.addEmptyScenes()
	}
	return source, err
}

func (t table) headed(key string) int {
	return slices.IndexFunc(t.header.cells, func(heading string) bool { return nameKey(heading) == key })
}

func (t table) findBoxes() (boxColumns, error) {
	for _, headings := range boxHeadings {
		columns := boxColumns{isSize: headings.isSize}
		for i, key := range headings.keys {
			columns.sides[i] = t.headed(key)
		}
		if slices.Min(columns.sides[:]) >= 0 {
			return columns, nil
		}
	}
	const retinaNetColumns = 6 // the file, the corners and the class
	if t.header.cells == nil && t.fileColumn == 0 && len(t.rows[0].cells) == retinaNetColumns {
		return boxColumns{sides: [4]int{1, 2, 3, 4}}, nil
	}
	return boxColumns{}, errors.New("no columns hold boxes: head them xmin, ymin, xmax and ymax, in pixels")
}

func (r *reading) addBoxes(t table) error {
	columns, err := t.findBoxes()
	if err != nil {
		return err
	}
	sizes := []int{t.headed("width"), t.headed("height")}
	if columns.isSize {
		sizes = []int{t.headed("imagewidth"), t.headed("imageheight")}
	}
	rest := slices.DeleteFunc(t.filledColumns(), func(column int) bool {
		return slices.Contains(columns.sides[:], column) || slices.Contains(sizes, column)
	})
	classColumn, err := t.classColumn(rest, r.Classes)
	if err != nil {
		return err
	}
	areAllFractions := true
	for _, row := range t.rows {
		s := r.sample(row.file)
		for i, column := range sizes {
			s.frame[i], err = row.number(column)
			if err != nil && row.cell(column) != "" { // without a size, the image's own holds
				return fmt.Errorf("line %d: %w", row.line, err)
			}
		}
		if row.cell(classColumn) == "" && row.cell(columns.sides[0]) == "" {
			continue // an image of nothing
		}
		o, err := columns.objectIn(row)
		o.Name = row.cell(classColumn)
		if err == nil {
			err = s.add(o)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", row.line, err)
		}
		areAllFractions = areAllFractions && max(o.Box.Right, o.Box.Bottom) <= largestFraction
	}
	if areAllFractions { // as Open Images has them
		for _, row := range t.rows {
			r.sample(row.file).frame = fractions
		}
	}
	return nil
}

// thousands could be a whole number or a fraction.
var thousands = regexp.MustCompile(`^[1-9]\d?,\d{3}$`)

func (r row) number(column int) (float64, error) {
	text := r.cell(column)
	number, isNumber := parseNumber(text)
	if !isNumber || thousands.MatchString(text) {
		return 0, fmt.Errorf("column %d has %.40q: write a plain number there, without a thousands separator", column+1, text)
	}
	return number, nil
}

func (c boxColumns) objectIn(r row) (o Object, err error) {
	var sides [4]float64
	for i, column := range c.sides {
		sides[i], err = r.number(column)
		if err != nil {
			return o, err
		}
	}
	if c.isSize {
		sides[2] += sides[0]
		sides[3] += sides[1]
	}
	o.Box, err = cornerBox(sides[0], sides[1], sides[2], sides[3])
	return o, err
}
