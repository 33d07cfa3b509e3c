package optimize

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// labelsFile has a row for each sample: its file and its class, in any order and among any other columns.
const labelsFile = "labels.csv"

// maxColumns bounds the columns that are looked at.
const maxColumns = 64

// findLabelsFile returns "" if there is none.
func findLabelsFile(dir string) string {
	entries, _ := os.ReadDir(dir) // listSamples has read it already
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), labelsFile) {
			return filepath.Join(dir, entry.Name())
		}
	}
	return ""
}

// readLabelsFile returns the class of each of the files that has one, or nil if there is no list.
func readLabelsFile(dir string, files []string, classes classIndex) (map[string]int, error) {
	file := findLabelsFile(dir)
	if file == "" {
		return nil, nil
	}
	text, err := readText(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: save it as CSV in UTF-8", file, err)
	}
	listed, err := parseLabels(text, files, classes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return listed, nil
}

// row is one that names a sample.
type row struct {
	line  int
	file  string
	cells []string
}

// table is a list of labels, read with one separator and one column taken for the files.
type table struct {
	header     []string // nil if there is none
	rows       []row
	fileColumn int
	strength   int // how well that column names the samples
}

// parseLabels finds the separator and the columns by what they hold, since every program lays them out its own way.
func parseLabels(text string, files []string, classes classIndex) (map[string]int, error) {
	index := newFileIndex(files)
	var best table
	for _, separator := range ",;\t|" {
		records, lines := readRecords(strings.TrimSuffix(text, "\x1a"), separator)
		for column := range maxColumns {
			t := tableBy(column, records, lines, index)
			if t.strength > 0 && t.strength >= best.strength { // of two columns, the first is likelier to number the rows
				best = t
			}
		}
	}
	if best.rows == nil {
		return nil, errors.New("no row has a sample's file and a class: give each row both, as in cats/01.jpg,tabby")
	}
	column, err := best.classColumn(classes)
	if err != nil {
		return nil, err
	}
	return best.classesIn(column, classes)
}

// readRecords also returns the line that each record starts on.
func readRecords(text string, separator rune) (records [][]string, lines []int) {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.LazyQuotes = true
	r.TrimLeadingSpace = separator != '\t'
	for {
		record, err := r.Read()
		if errors.Is(err, io.EOF) {
			return records, lines
		}
		if err == nil && len(record) > 1 {
			line, _ := r.FieldPos(0)
			records = append(records, record)
			lines = append(lines, line)
		}
	}
}

func cell(cells []string, column int) string {
	if column >= len(cells) {
		return ""
	}
	return strings.TrimSpace(cells[column])
}

func tableBy(fileColumn int, records [][]string, lines []int, index fileIndex) table {
	t := table{fileColumn: fileColumn}
	named := map[string]bool{}
	for i, cells := range records {
		name := cell(cells, fileColumn)
		file := index.find(name)
		if file == "" {
			if t.rows == nil && name != "" && !slices.ContainsFunc(t.header, isClassHeading) {
				t.header = cells
			}
			continue
		}
		t.rows = append(t.rows, row{lines[i], file, cells})
		if named[file] {
			continue
		}
		named[file] = true
		t.strength++
		if strings.EqualFold(path.Ext(name), path.Ext(file)) { // a bare number may name a file only by accident
			t.strength++
		}
	}
	return t
}

var classHeading = regexp.MustCompile(`^((true|gt) ?)?(label|class|category|target|truth|ground ?truth|y)(s|es)?( ?(name|id|index|idx))?$`)

// indexHeading is what pandas and R write above the rows' numbers.
var indexHeading = regexp.MustCompile(`^(|index|unnamed: \d+)$`)

func isClassHeading(heading string) bool { return classHeading.MatchString(classKey(heading)) }

// classColumn goes by the header, or else by which column holds classes: names before numbers, and never the rows' own numbers.
func (t table) classColumn(classes classIndex) (int, error) {
	var filled []int
	for column := range maxColumns {
		hasText := func(r row) bool { return cell(r.cells, column) != "" }
		isIndex := t.header != nil && indexHeading.MatchString(classKey(cell(t.header, column))) && t.numbersRows(column)
		if column != t.fileColumn && !isIndex && slices.ContainsFunc(t.rows, hasText) {
			filled = append(filled, column)
		}
	}
	if filled == nil {
		return 0, errors.New("no row has a class beside its file: give each row both, as in cats/01.jpg,tabby")
	}
	holds := func(column int, test func(string) bool) bool {
		return slices.ContainsFunc(t.rows, func(r row) bool { return test(cell(r.cells, column)) })
	}
	isName := func(text string) bool {
		_, known := classes.byKey[classKey(text)]
		return known
	}
	isClass := func(text string) bool {
		_, known := classes.find(text)
		return known
	}
	columns := prefer(filled, func(column int) bool { return isClassHeading(cell(t.header, column)) })
	columns = prefer(columns, func(column int) bool { return !t.numbersRows(column) })
	columns = prefer(columns, func(column int) bool { return holds(column, isName) })
	columns = prefer(columns, func(column int) bool { return holds(column, isClass) })
	for _, other := range columns[1:] {
		differs := func(r row) bool {
			first, _ := classes.find(cell(r.cells, columns[0]))
			second, _ := classes.find(cell(r.cells, other))
			return first != second
		}
		if slices.ContainsFunc(t.rows, differs) {
			return 0, fmt.Errorf(`columns %d and %d could each be the class: head only the right one "label"`, columns[0]+1, other+1)
		}
	}
	return columns[0], nil
}

// prefer narrows the columns to those that pass, unless none does.
func prefer(columns []int, passes func(int) bool) []int {
	passing := slices.DeleteFunc(slices.Clone(columns), func(column int) bool { return !passes(column) })
	if len(passing) == 0 {
		return columns
	}
	return passing
}

// numbersRows reports whether a column comes before the files, and has another number in each row, as pandas' index does even after a shuffle.
func (t table) numbersRows(column int) bool {
	seen := map[int]bool{}
	for _, r := range t.rows {
		number, isNumber := parseWhole(cell(r.cells, column))
		if !isNumber || seen[number] {
			return false
		}
		seen[number] = true
	}
	return column < t.fileColumn
}

func (t table) classesIn(column int, classes classIndex) (map[string]int, error) {
	listed := map[string]int{}
	lines := map[string]int{}
	for _, r := range t.rows {
		name := cell(r.cells, column)
		if name == "" {
			continue
		}
		class, known := classes.find(name)
		earlier, repeated := listed[r.file]
		switch {
		case !known && classes.names == nil:
			return nil, fmt.Errorf("line %d has the class %.40q, but the release names no classes: set classify.labels in model.toml, or give numbers", r.line, name)
		case !known:
			return nil, fmt.Errorf("line %d has the class %.40q, which the release does not: give one of its names, such as %.40q, or a number from 0 to %d",
				r.line, name, classes.names[0], len(classes.names)-1)
		case repeated && earlier != class:
			return nil, fmt.Errorf("lines %d and %d give %s different classes: keep one", lines[r.file], r.line, r.file)
		}
		listed[r.file] = class
		lines[r.file] = r.line
	}
	return listed, nil
}

// fileIndex finds a sample by its path, by a longer path that ends in that, or by its name if no other has it.
// The extension may be left out. A key that several samples share gives "".
type fileIndex struct{ byPath, byName map[string]string }

func newFileIndex(files []string) fileIndex {
	index := fileIndex{byPath: map[string]string{}, byName: map[string]string{}}
	add := func(to map[string]string, key, file string) {
		for _, key := range []string{key, strings.TrimSuffix(key, path.Ext(key))} {
			other, taken := to[key]
			to[key] = file
			if taken && other != file {
				to[key] = ""
			}
		}
	}
	for _, file := range files {
		add(index.byPath, fileKey(file), file)
		add(index.byName, path.Base(fileKey(file)), file)
	}
	return index
}

func (f fileIndex) find(name string) string {
	const longestPath = 4096
	if name == "" || len(name) > longestPath {
		return ""
	}
	key := fileKey(name)
	for rest, more := key, true; more; _, rest, more = strings.Cut(rest, "/") {
		if file := f.byPath[rest]; file != "" {
			return file
		}
	}
	return f.byName[key]
}

func fileKey(file string) string {
	return path.Clean(strings.ToLower(norm.NFC.String(strings.ReplaceAll(file, `\`, "/"))))
}
