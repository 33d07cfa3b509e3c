package optimize

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edged/internal/format"
	"edged/internal/plaintext"
	"edged/release/manifest"
)

const (
	reportVersion  = 1
	maxReportBytes = 64 << 20
)

// reopen takes the candidates, and all that the samples showed of them, from the folder that an earlier run wrote.
func (j *job) reopen() error {
	if err := j.readEarlier(); err != nil {
		return fmt.Errorf("%s cannot be ranked again, since %w: give --samples to measure it afresh", j.Model, err)
	}
	err := os.CopyFS(j.dir, os.DirFS(filepath.Join(j.source.dir, droppedFolder)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := j.source.copyTo(j.dir); err != nil {
		return err
	}
	for _, c := range j.Candidates {
		if err := j.reenter(c); err != nil {
			return fmt.Errorf("%s cannot be ranked again, since %w: give --samples to measure it afresh", j.Model, err)
		}
	}
	j.Board = ""
	j.BoardDevices = nil
	return nil
}

func (j *job) readEarlier() error {
	data, err := plaintext.ReadFile(filepath.Join(j.source.dir, reportFile), maxReportBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("optimize did not write it")
	}
	if err == nil {
		err = format.Unmarshal(plaintext.UTF8(data), reportVersion, &j.Report)
	}
	if err != nil {
		return fmt.Errorf("its %s cannot be read (%w)", reportFile, err)
	}
	isUnsafe := func(c *Candidate) bool {
		return c == nil || manifest.CheckName(c.Name) != nil || c.File != "" && !fs.ValidPath(c.File)
	}
	isSame := func(v manifest.Variant, c *Candidate) bool { return v.Name == c.Name && v.File() == c.File }
	isSound := len(j.Candidates) > 0 && !slices.ContainsFunc(j.Candidates, isUnsafe) && j.Candidates[0].Dropped == "" && slices.Contains(Costs, j.Report.Cost)
	if !isSound || !slices.EqualFunc(j.source.Variants, j.Ladder(), isSame) {
		return fmt.Errorf("its %s does not describe the variants in its %s", reportFile, manifest.FileName)
	}
	return nil
}

// reenter undoes what the earlier ranking did to a candidate.
func (j *job) reenter(c *Candidate) error {
	if c.Dropped != "" {
		c.File = strings.TrimPrefix(c.File, droppedFolder+"/")
	}
	if c.Outranked {
		c.Dropped = ""
	}
	if c.LocalLatencyMS > 0 {
		c.LatencyMS = c.LocalLatencyMS
	}
	c.Ranking = Ranking{}
	if c.Dropped != "" {
		return nil
	}
	if c.File == "" || j.source.Chat == nil && j.inputFiles(c) == nil {
		return errors.New("it was written without --keep-dropped")
	}
	size, err := j.sizeOf(c)
	if err != nil || size != c.FileBytes || c.LatencyMS <= 0 {
		return fmt.Errorf("%s is not the file that was measured", c.File)
	}
	return nil
}
