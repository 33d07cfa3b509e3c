package boardreport

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"edged/internal/format"
	"edged/internal/human"
	"edged/internal/plaintext"
)

// The limits of a report that can be read.
const (
	MaxBytes = 1 << 20
	// maxObjects bounds the memory that decoding takes, since "{}," is 3 bytes and a Run is about 200.
	maxObjects = 20_000
)

// Versioned returns a value whose JSON is what Parse reads.
func Versioned(r *Report) any {
	return struct {
		Version int `json:"v"`
		*Report
	}{Version, r}
}

// Write prints the report as one line of JSON.
func (r *Report) Write(out io.Writer) error {
	return plaintext.NewJSONEncoder(out).Encode(Versioned(r))
}

// ReadFile reads and checks the report at path.
func ReadFile(path string) (*Report, error) {
	data, err := plaintext.ReadFile(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	r, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// Parse reads a report, and checks that its numbers are fit to compute with. Its texts may be anything.
func Parse(data []byte) (*Report, error) {
	if len(data) > MaxBytes {
		return nil, notAReport(fmt.Errorf("it is larger than %s", human.Bytes(MaxBytes)))
	}
	data = bytes.TrimSpace(plaintext.UTF8(data))
	switch {
	case len(data) == 0:
		return nil, notAReport(errors.New("it is empty"))
	case data[0] == '#':
		return nil, notAReport(errors.New("it is Markdown"))
	case bytes.Count(data, []byte("{")) > maxObjects:
		return nil, notAReport(fmt.Errorf("it has more than %d objects", maxObjects))
	}
	r := &Report{}
	err := format.Unmarshal(data, Version, r)
	if errors.Is(err, format.ErrNewer) {
		return nil, err
	}
	if err == nil {
		err = r.check()
	}
	if err != nil {
		return nil, notAReport(err)
	}
	return r, nil
}

func notAReport(cause error) error {
	return fmt.Errorf("not a board's report: %w; make one on the board with 'edged report --json > report.json'", cause)
}
