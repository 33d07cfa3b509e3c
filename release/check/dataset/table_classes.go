package dataset

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// These match the keys of headings.
var (
	classHeading = regexp.MustCompile(`^(true|gt)?(label|class|category|target|truth|groundtruth|y)(s|es)?(name|id|index|idx)?$`)
	// indexHeading is what pandas and R write above the rows' numbers.
	indexHeading = regexp.MustCompile(`^(|index|unnamed:\d+)$`)
)

// FromFolders is the Source of labels that are the names of the images' folders.
const FromFolders = "the names of their folders"

// readClassFolders takes each image's own folder for its class.
func readClassFolders(r *reading) (string, error) {
	if r.Labels != "" {
		return "", nil
	}
	for _, image := range r.images {
		if path.Dir(image) == "." {
			continue
		}
		folders := strings.Split(path.Dir(image), "/")
		s := r.sample(image)
		s.Name = folders[len(folders)-1]
		if _, match := r.Classes.Find(s.Name); match != NoMatch {
			continue
		}
		if len(folders) > 1 && slices.Contains(imageFolders, strings.ToLower(s.Name)) { // as Tiny ImageNet has them
			s.Name = folders[len(folders)-2]
		}
	}
	if len(r.samples) == 0 {
		return "", nil
	}
	return FromFolders, nil
}

func readClassTables(r *reading) (string, error) {
	lines := map[string]int{}
	return r.readTables(func(t table) error {
		nameIn, err := t.classReader(r.Classes)
		if err != nil {
			return err
		}
		for _, row := range t.rows {
			name, err := nameIn(row)
			if err != nil {
				return fmt.Errorf("line %d %w", row.line, err)
			}
			if name == "" {
				continue
			}
			if earlier := r.samples[row.file]; earlier != nil && !r.Classes.same(earlier.Name, name) {
				return fmt.Errorf("lines %d and %d give %s different classes: keep one", lines[row.file], row.line, row.file)
			}
			r.sample(row.file).Name = name
			lines[row.file] = row.line
		}
		return nil
	})
}

func (c *Classes) same(a, b string) bool {
	first, _ := c.Find(a)
	second, _ := c.Find(b)
	return first == second && (first != Unknown || a == b)
}

// classReader returns a function that gives a row's class, or "" if it has none.
func (t table) classReader(classes *Classes) (func(row) (string, error), error) {
	if t.hasColumnForEachClass() {
		return t.markedClass, nil
	}
	column, err := t.classColumn(t.filledColumns(), classes)
	return func(r row) (string, error) { return r.cell(column), nil }, err
}

// hasColumnForEachClass knows Roboflow's _classes.csv, in which a 1 marks each image's class.
func (t table) hasColumnForEachClass() bool {
	if len(t.header.cells) < 3 || slices.ContainsFunc(t.header.cells, isLabelHeading) {
		return false
	}
	for _, r := range t.rows {
		for column := t.fileColumn + 1; column < len(r.cells); column++ {
			mark, isNumber := parseWhole(r.cell(column))
			if r.cell(column) != "" && (!isNumber || mark > 1) {
				return false
			}
		}
	}
	return t.header.cell(t.fileColumn+2) != ""
}

func (t table) markedClass(r row) (string, error) {
	name := ""
	for column := t.fileColumn + 1; column < len(r.cells); column++ {
		if mark, _ := parseWhole(r.cell(column)); mark == 0 {
			continue
		}
		if name != "" {
			return "", fmt.Errorf("marks both %.40q and %.40q, but accuracy needs one class for each image: keep one", name, t.header.cell(column))
		}
		name = t.header.cell(column)
	}
	return name, nil
}

// classColumn goes by the header, or else by which column holds classes: names before numbers, and never the rows' own numbers.
func (t table) classColumn(columns []int, classes *Classes) (int, error) {
	if len(columns) == 0 {
		return 0, errors.New("no row has a class beside its file: give each row both, as in cats/01.jpg,tabby")
	}
	holds := func(ways ...Match) func(int) bool {
		return func(column int) bool {
			return slices.ContainsFunc(t.rows, func(r row) bool {
				_, match := classes.Find(r.cell(column))
				return slices.Contains(ways, match)
			})
		}
	}
	columns = prefer(columns, func(column int) bool { return classHeading.MatchString(nameKey(t.header.cell(column))) })
	columns = prefer(columns, func(column int) bool { return !t.numbersRows(column) })
	columns = prefer(columns, holds(Exact, Respelt, Mapped))
	columns = prefer(columns, holds(Number))
	for _, other := range columns[1:] {
		differs := func(r row) bool { return !classes.same(r.cell(columns[0]), r.cell(other)) }
		if slices.ContainsFunc(t.rows, differs) {
			return 0, fmt.Errorf(`columns %d and %d could each be the class: head only the right one "label"`, columns[0]+1, other+1)
		}
	}
	return columns[0], nil
}
