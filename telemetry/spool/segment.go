package spool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edged/internal/format"
)

const (
	maxSegmentBytes = 256 << 10
	// Each run starts a segment, so a device that restarts all the time would otherwise have no bound on their number.
	maxSegments    = 4096
	segmentVersion = 1
	extension      = ".samples"
)

// segment is a file named ORDER-RUN.samples. After a line with the version, each line is
// "CRC NUMBER JSON", so damage costs only the lines that it touches.
type segment struct {
	path, run string
	order     int64
	size      int64
	waiting   []int64 // the numbers that have no receipt, in order
	damaged   int64
	sealed    bool
}

type record struct {
	number int64
	data   []byte
}

func (r record) line() []byte {
	body := fmt.Appendf(nil, "%d %s", r.number, r.data)
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(body), body)
}

func parseLine(line []byte) (r record, ok bool) {
	sum, body, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
	digits, data, _ := bytes.Cut(body, []byte(" "))
	number, err := strconv.ParseInt(string(digits), 10, 64)
	return record{number, data}, err == nil && string(sum) == fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)) && len(data) < maxBatchBytes && json.Valid(data)
}

func parseSegment(content []byte) (records []record, damaged int64, err error) {
	header, rest, _ := bytes.Cut(content, []byte("\n"))
	if err := format.Unmarshal(header, segmentVersion, &struct{}{}); errors.Is(err, format.ErrNewer) {
		return nil, 0, err
	}
	for line := range bytes.Lines(rest) {
		if r, ok := parseLine(line); ok && (len(records) == 0 || r.number > records[len(records)-1].number) {
			records = append(records, r)
		} else {
			damaged++
		}
	}
	return records, damaged, nil
}

// scan leaves out the files that it cannot read, and says why.
func scan(dir string) (segments []*segment, failures error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		name, isSegment := strings.CutSuffix(entry.Name(), extension)
		digits, run, _ := strings.Cut(name, "-")
		order, err := strconv.ParseInt(digits, 10, 64)
		if !isSegment || err != nil || run == "" {
			continue
		}
		g := &segment{path: filepath.Join(dir, entry.Name()), run: run, order: order, sealed: true}
		content, readErr := os.ReadFile(g.path)
		records, damaged, err := parseSegment(content)
		if err := errors.Join(readErr, err); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", g.path, err))
			continue
		}
		g.size, g.damaged = int64(len(content)), damaged
		for _, r := range records {
			g.waiting = append(g.waiting, r.number)
		}
		segments = append(segments, g)
	}
	return segments, failures
}

func createSegment(dir string, earlier []*segment, run string) (*segment, error) {
	g := &segment{run: run, order: 1}
	if len(earlier) > 0 {
		g.order = earlier[len(earlier)-1].order + 1
	}
	g.path = filepath.Join(dir, fmt.Sprintf("%012d-%s%s", g.order, run, extension))
	return g, os.MkdirAll(dir, 0o750)
}

// append writes at the known end, over whatever a failed write has left there.
func (g *segment) append(r record) error {
	line := r.line()
	if g.size == 0 {
		line = fmt.Appendf(nil, "{\"v\":%d}\n%s", segmentVersion, line)
	}
	file, err := os.OpenFile(g.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(line, g.size); err != nil {
		_ = file.Truncate(g.size)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	g.size, g.waiting = g.size+int64(len(line)), append(g.waiting, r.number)
	return nil
}

func (g *segment) seal() error {
	g.sealed = true
	file, err := os.Open(g.path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// unsent reads the records that have no receipt. Any that the file has lost count as damaged.
func (g *segment) unsent() []record {
	content, _ := os.ReadFile(g.path) // a file that cannot be read has lost them all
	records, _, _ := parseSegment(content)
	records = slices.DeleteFunc(records, func(r record) bool {
		_, waits := slices.BinarySearch(g.waiting, r.number)
		return !waits
	})
	g.damaged += int64(len(g.waiting) - len(records))
	g.waiting = g.waiting[:0]
	for _, r := range records {
		g.waiting = append(g.waiting, r.number)
	}
	return records
}
