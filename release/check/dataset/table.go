package dataset

import (
	"encoding/csv"
	"errors"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	tableSeparators = ",;\t|"
	// maxColumns bounds the columns in which the files and the labels are looked for.
	maxColumns = 64
)

// row is one record of a CSV file.
type row struct {
	line  int
	file  string // the image that it names
	cells []string
}

func (r row) cell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return strings.TrimSpace(r.cells[column])
}

// table is a list of labels, read with one separator and one column taken for the files.
type table struct {
	header     row // it has no cells if there is none
	rows       []row
	missing    []string // images that it names in vain
	fileColumn int
	strength   int // how well that column names the images
}

// readTables has use take each CSV file that names images, and says where those were.
func (r *reading) readTables(use func(table) error) (string, error) {
	files := r.othersWith(".csv", ".tsv")
	if r.Labels != "" && !isFolder(r.Labels) && hasExtension(r.Labels, ".txt") {
		files = r.others
	}
	// One with the usual name is the labels, whatever it holds and whatever lies beside it.
	usual := slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		return file != r.Labels && !strings.EqualFold(filepath.Base(file), "labels.csv")
	})
	if len(usual) > 0 {
		files = usual
	}
	var read []string
	for _, file := range files {
		err := parseFile(file, func(text string) error {
			t := parseTable(text, r.finder(file))
			if t.rows == nil && len(usual) > 0 {
				return errors.New("no row has a sample's file and its label: give each row both, as in cats/01.jpg,tabby")
			}
			if t.rows == nil {
				return nil
			}
			read = append(read, file)
			r.missing = append(r.missing, t.missing...)
			return use(t)
		})
		if err != nil {
			return "", err
		}
	}
	if read == nil {
		return "", nil
	}
	return r.describe("CSV", read), nil
}

// parseTable finds the separator and the column of files by what they hold, since every program lays them out its own way.
func parseTable(text string, find func(name string) string) table {
	var best table
	for _, separator := range tableSeparators {
		records := readRecords(text, separator)
		columns := 0
		for _, record := range records {
			columns = max(columns, min(len(record.cells), maxColumns))
		}
		for column := range columns {
			t := tableBy(column, records, find)
			if t.strength > 0 && t.strength >= best.strength { // of two columns, the first is likelier to number the rows
				best = t
			}
		}
	}
	return best
}

func readRecords(text string, separator rune) []row {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	reader.TrimLeadingSpace = separator != '\t'
	var records []row
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return records
		}
		if err == nil && len(cells) > 1 {
			line, _ := reader.FieldPos(0)
			records = append(records, row{line: line, cells: cells})
		}
	}
}

func tableBy(fileColumn int, records []row, find func(string) string) table {
	t := table{fileColumn: fileColumn}
	named := map[string]bool{}
	for _, record := range records {
		name := record.cell(fileColumn)
		if name == "" {
			continue
		}
		record.file = find(name)
		switch {
		case record.file != "":
		case IsImage(name):
			t.missing = append(t.missing, name)
			continue
		case t.rows == nil && !slices.ContainsFunc(t.header.cells, isLabelHeading):
			t.header = record
			continue
		default:
			continue
		}
		t.rows = append(t.rows, record)
		if named[record.file] {
			continue
		}
		named[record.file] = true
		t.strength++
		if strings.EqualFold(path.Ext(name), path.Ext(record.file)) { // a bare number may name a file only by accident
			t.strength++
		}
	}
	return t
}

func isLabelHeading(heading string) bool {
	return classHeading.MatchString(nameKey(heading)) || textHeading.MatchString(nameKey(heading))
}

// filledColumns lists those that may hold labels: not the files, nor the rows' own numbers.
func (t table) filledColumns() []int {
	var filled []int
	for column := range maxColumns {
		hasText := func(r row) bool { return r.cell(column) != "" }
		isIndex := t.header.cells != nil && indexHeading.MatchString(nameKey(t.header.cell(column))) && t.numbersRows(column)
		if column != t.fileColumn && !isIndex && slices.ContainsFunc(t.rows, hasText) {
			filled = append(filled, column)
		}
	}
	return filled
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
		number, isNumber := parseWhole(r.cell(column))
		if !isNumber || seen[number] {
			return false
		}
		seen[number] = true
	}
	return column < t.fileColumn
}
