// Package optimize makes a ladder from one model: it has lighter candidates made, measures each
// on the operator's samples as a device would run it, and writes the worthwhile ones as a release.
package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"edged/engine"
	"edged/release/check"
	"edged/release/manifest"
)

// The kinds of candidate for an ONNX model. A GGUF model's are its formats.
const (
	tryHalves     = "fp16"
	tryBytes      = "int8"
	tryResolution = "resolution"
	tryPruning    = "prune"
)

// Kinds lists what Options.Try may hold.
var Kinds = []string{tryHalves, tryBytes, tryResolution, tryPruning, "q8_0", "q4_k", "q4_0"}

// Options describe one run. Say and Progress must be set.
type Options struct {
	Model, Samples, Out string
	MinQuality          *float64 // nil for the measure's own
	Cost                string   // one of Costs
	Backend             string
	Try                 []string // nil for all
	KeepDropped         bool
	Say                 func(format string, args ...any)
	Progress            func(doing string, done, total int)
}

// Candidate is the original, or one thing that was tried.
type Candidate struct {
	Name string `json:"name"`
	File string `json:"file,omitempty"` // within the release, if it is there
	Note string `json:"note,omitempty"`
	// Quality is the lower confidence bound of Estimate, the share of the original's answers that it keeps.
	// Both are 1 for the original. Figure is the report's Measure. All three are missing without samples.
	Quality  *float64 `json:"quality,omitempty"`
	Estimate *float64 `json:"estimate,omitempty"`
	Figure   *float64 `json:"figure,omitempty"`
	// Evidence counts the held-back samples that Quality rests on.
	Evidence int `json:"evidence_samples,omitempty"`
	// SamplesNeeded is how many samples in all, like those given, would show that it is good enough, if those did not.
	SamplesNeeded int           `json:"samples_needed,omitempty"`
	Classes       []check.Class `json:"classes,omitempty"`

	LatencyMS   float64 `json:"latency_ms,omitempty"`
	MemoryBytes int64   `json:"memory_bytes,omitempty"`
	FileBytes   int64   `json:"file_bytes,omitempty"`
	Dropped     string  `json:"dropped,omitempty"` // why

	size manifest.Size
	// flaw is why more samples would not save it, and doubt is why these do not vouch for it.
	flaw, doubt string
}

// Report is what was found. Its candidates start with the ladder, best first.
type Report struct {
	Measure     string       `json:"measure"`
	Calibration int          `json:"calibration_samples"`
	HeldBack    int          `json:"held_back_samples"`
	Device      string       `json:"device"`
	Cost        string       `json:"cost"`
	MinQuality  float64      `json:"min_quality"`
	Candidates  []*Candidate `json:"candidates"`
	// Which samples went where, so that another tool can be given the same.
	CalibrationFiles []string `json:"calibration_files,omitempty"`
	HeldBackFiles    []string `json:"held_back_files,omitempty"`
}

type job struct {
	Options
	Report
	source  *source
	dir     string // where the release takes shape
	measure measure
}

// Run writes the release whole, or leaves nothing.
func Run(ctx context.Context, options Options) (*Report, error) {
	out, err := filepath.Abs(options.Out)
	if err != nil {
		return nil, err
	}
	if entries, err := os.ReadDir(out); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s exists and is not an empty folder: remove it, or give --out another name", options.Out)
	}
	j := &job{Options: options, Report: Report{Cost: options.Cost}}
	files, err := listSamples(options.Samples)
	if err != nil {
		return nil, err
	}
	if j.source, err = findSource(ctx, options.Model, options.Say); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return nil, err
	}
	if j.dir, err = os.MkdirTemp(filepath.Dir(out), "."+filepath.Base(out)+"-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(j.dir)
	if err := j.source.copyTo(j.dir); err != nil {
		return nil, err
	}
	j.mentionUnusedLabels()
	if j.source.Chat != nil {
		err = j.lightenLanguage(ctx, files)
	} else {
		err = j.lightenGraph(ctx, files)
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	j.chooseLadder()
	if err := j.writeRelease(); err != nil {
		return nil, err
	}
	_ = os.Remove(out) // an empty folder, if anything; Rename reports the rest
	return &j.Report, errors.Join(os.Chmod(j.dir, 0o755), os.Rename(j.dir, out))
}

func (j *job) engineOptions() engine.Options { return engine.Options{Backend: j.Backend} }

func (j *job) path(c *Candidate) string { return filepath.Join(j.dir, c.File) }

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
