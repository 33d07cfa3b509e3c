package optimize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"edged/release/manifest"
)

// trier fills in a candidate's quality, latency and memory.
type trier func(context.Context, *Candidate) error

func (j *job) wants(kind string) bool { return j.Try == nil || slices.Contains(j.Try, kind) }

// listGiven starts the candidates with the source's own variants, and returns the original.
func (j *job) listGiven() *Candidate {
	for _, v := range j.source.Variants {
		c := &Candidate{Name: v.Name, File: v.File(), Size: v.Size, Note: "from the release", image: v.Image}
		if v.Preprocessing != nil {
			lines, _ := toml.Marshal(v.Preprocessing) // it was read from TOML
			c.Preprocessing = string(lines)
		}
		j.Candidates = append(j.Candidates, c)
	}
	j.Candidates[0].Note = "the original"
	return j.Candidates[0]
}

// tryGiven measures the source's own variants. Only the original has to work.
func (j *job) tryGiven(ctx context.Context, try trier) error {
	for i, c := range j.Candidates {
		if err := j.assess(ctx, c, try); err != nil && i == 0 {
			return fmt.Errorf("%s: %w", filepath.Join(j.source.dir, c.File), err)
		} else if err != nil {
			j.drop(c, "it does not run: %v", err)
		}
	}
	return nil
}

func (j *job) assess(ctx context.Context, c *Candidate, try trier) (err error) {
	c.FileBytes, err = j.sizeOf(c)
	if err != nil {
		return err
	}
	if err := try(ctx, c); err != nil {
		return err
	}
	if c.Quality == nil || c == j.Candidates[0] {
		j.Say("%s: %s", c.Name, Duration(c.LatencyMS))
	} else {
		j.Say("%s: %s, quality at least %.3f", c.Name, Duration(c.LatencyMS), *c.Quality)
	}
	return nil
}

func (j *job) sizeOf(c *Candidate) (total int64, _ error) {
	files, err := filesOf(j.dir, c.File)
	if err != nil {
		return 0, err
	}
	for _, file := range files {
		info, err := os.Stat(filepath.Join(j.dir, file))
		if err != nil {
			return 0, err
		}
		total += info.Size()
	}
	return total, nil
}

func (j *job) drop(c *Candidate, format string, args ...any) {
	c.Dropped = fmt.Sprintf(format, args...)
	j.Say("%s: %s", c.Name, c.Dropped)
}

// add has a candidate written, and measures it. One that cannot be made is only dropped; a fault of the disk ends the run.
func (j *job) add(ctx context.Context, name string, try trier, write func(*Candidate, io.Writer) error) (*Candidate, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c := j.newCandidate(name)
	j.Progress("Making "+c.Name, 0, -1)
	err := create(j.path(c), func(to io.Writer) error { return write(c, to) })
	if _, ofDisk := errors.AsType[*fs.PathError](err); ofDisk || ctx.Err() != nil {
		return nil, err
	} else if err != nil {
		file := j.path(c)
		c.File = ""
		j.drop(c, "not possible: %v", err)
		return c, os.Remove(file)
	}
	if err := j.assess(ctx, c, try); err != nil && ctx.Err() == nil {
		*c = Candidate{Name: c.Name, File: c.File, Note: c.Note, FileBytes: c.FileBytes}
		j.drop(c, "it does not run: %v", err)
	}
	return c, ctx.Err()
}

func (j *job) newCandidate(stem string) *Candidate {
	extension := ".onnx"
	if j.source.Chat != nil {
		extension = ".gguf"
	}
	original := j.Candidates[0]
	c := &Candidate{Name: stem, Preprocessing: original.Preprocessing, image: original.image}
	for n := 2; ; n++ {
		c.File = manifest.NameOfFile(j.source.Name+extension) + "-" + c.Name + extension
		if !slices.ContainsFunc(j.Candidates, func(other *Candidate) bool { return other.Name == c.Name || path.Base(other.File) == c.File }) {
			j.Candidates = append(j.Candidates, c)
			return c
		}
		c.Name = fmt.Sprint(stem, "-", n)
	}
}

// isUsable reports whether a candidate runs, and is not known to be too poor.
func (c *Candidate) isUsable() bool { return c.Dropped == "" && c.flaw == "" }
