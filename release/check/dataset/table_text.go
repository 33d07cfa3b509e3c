package dataset

import (
	"errors"
	"fmt"
	"regexp"
)

var textHeading = regexp.MustCompile(`^(true|gt)?(text|words?|transcript|transcription|identity)$`)

func readTextTables(r *reading) (string, error) {
	return r.readTables(func(t table) error {
		columns := prefer(t.filledColumns(), func(column int) bool { return isLabelHeading(t.header.cell(column)) })
		if len(columns) != 1 {
			return errors.New(`no one column holds the text: head the right one "text", and put any text with a comma in quotes`)
		}
		for _, row := range t.rows {
			if t.header.cells != nil && row.cell(len(t.header.cells)) != "" {
				return fmt.Errorf("line %d has more columns than the header: put its text in quotes", row.line)
			}
			if err := r.setText(Sample{File: row.file, Text: row.cell(columns[0])}); err != nil {
				return fmt.Errorf("line %d: %w", row.line, err)
			}
		}
		return nil
	})
}
