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
	"edged/internal/protocol/boardreport"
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
	Labels              string   // the file or folder of the samples' labels, if they are not to be looked for
	Map                 []string // labels and their classes, each as LABEL=CLASS
	MinQuality          *float64 // nil for the measure's own
	Cost                string   // one of Costs
	Backend             string
	Try                 []string // nil for all
	KeepDropped         bool
	// At most one of On and For is set, and ranks the candidates in place of this machine.
	// Samples may then be empty, if Model is a folder that an earlier run wrote with KeepDropped.
	On  Device
	For *boardreport.Report

	Say      func(format string, args ...any)
	Progress func(doing string, done, total int)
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

	LatencyMS   float64       `json:"latency_ms,omitempty"`
	MemoryBytes int64         `json:"memory_bytes,omitempty"`
	FileBytes   int64         `json:"file_bytes,omitempty"`
	Dropped     string        `json:"dropped,omitempty"`   // why
	Size        manifest.Size `json:"input_size,omitzero"` // if it overrides the task's
	// Preprocessing holds the lines of model.toml by which its images differ from the task's.
	Preprocessing string `json:"preprocessing,omitempty"`
	Ranking

	image *manifest.Image // the task's settings with those lines applied, or nil

	// flaw is why more samples would not save it, and doubt is why these do not vouch for it.
	flaw, doubt string
}

// Ranking is what depends on the board that the ladder is for.
type Ranking struct {
	Kept string `json:"kept,omitempty"` // why
	// Outranked reports that it is good enough, and so was dropped only for what it costs.
	Outranked bool `json:"outranked,omitempty"`

	// The rest are set where the report names a Board, whose latency the candidate then has.
	LocalLatencyMS float64 `json:"local_latency_ms,omitempty"`
	Estimated      bool    `json:"latency_estimated,omitempty"`
	Backend        string  `json:"backend,omitempty"`
	Untimed        string  `json:"untimed,omitempty"` // why the device had no room for it

	unfit string // why it cannot serve there
}

// Report is what was found. Its candidates start with the ladder, best first.
type Report struct {
	Version     int          `json:"v"`
	Measure     string       `json:"measure"`
	OfFigure    bool         `json:"quality_of_figure,omitempty"` // quality is a share of the original's Figure, and not of its answers
	Calibration int          `json:"calibration_samples"`
	HeldBack    int          `json:"held_back_samples"`
	Device      string       `json:"device"`
	Cost        string       `json:"cost"`
	MinQuality  float64      `json:"min_quality"`
	Candidates  []*Candidate `json:"candidates"`
	// Board names what the latencies are for, if that is not this machine's Device. BoardDevices are what computed there.
	Board        string   `json:"board,omitempty"`
	BoardDevices []string `json:"board_devices,omitempty"`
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

// ErrUnranked marks a failure of On or For. The release is written all the same, for this machine and with its dropped candidates.
var ErrUnranked = errors.New("the candidates were not ranked for the board")

// Run writes the release whole, or leaves nothing.
func Run(ctx context.Context, options Options) (*Report, error) {
	out, err := filepath.Abs(options.Out)
	if err != nil {
		return nil, err
	}
	if entries, err := os.ReadDir(out); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s exists and is not an empty folder: remove it, or give --out another name", options.Out)
	}
	j := &job{Options: options, Report: Report{Version: reportVersion, Cost: options.Cost}}
	files, err := j.findInputs(ctx)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return nil, err
	}
	if j.dir, err = os.MkdirTemp(filepath.Dir(out), "."+filepath.Base(out)+"-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(j.dir)
	if options.Samples == "" {
		err = j.reopen()
	} else {
		err = j.makeCandidates(ctx, files)
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	unranked := j.timeForBoard(ctx)
	if unranked != nil && options.Samples == "" { // the earlier folder has all the work
		return nil, unranked
	}
	if unranked != nil {
		j.KeepDropped = true
		unranked = fmt.Errorf("%w: %w", ErrUnranked, unranked)
	}
	j.chooseLadder()
	if err := j.writeRelease(); err != nil {
		return nil, err
	}
	_ = os.Remove(out) // an empty folder, if anything; Rename reports the rest
	if err := errors.Join(os.Chmod(j.dir, 0o755), os.Rename(j.dir, out)); err != nil {
		return nil, err
	}
	return &j.Report, unranked
}

// findInputs finds the source, and lists the samples.
func (j *job) findInputs(ctx context.Context) (files []string, err error) {
	if j.Samples != "" {
		files, err = listSamples(j.Samples)
		if err != nil {
			return nil, err
		}
	}
	j.source, err = findSource(ctx, j.Model, j.Say)
	if err == nil && j.For != nil {
		err = j.checkBoardReport()
	}
	return files, err
}

func (j *job) makeCandidates(ctx context.Context, files []string) error {
	if err := j.source.copyTo(j.dir); err != nil {
		return err
	}
	if j.source.Chat != nil {
		return j.lightenLanguage(ctx, files)
	}
	return j.lightenGraph(ctx, files)
}

func (j *job) timeForBoard(ctx context.Context) error {
	switch {
	case j.On != nil:
		return j.timeOnDevice(ctx)
	case j.For != nil:
		return j.estimateForBoard(ctx)
	}
	return nil
}

func (j *job) engineOptions() engine.Options { return engine.Options{Backend: j.Backend} }

func (j *job) path(c *Candidate) string { return filepath.Join(j.dir, c.File) }

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
