package optimize

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"edged/engine"
	"edged/internal/npy"
	"edged/internal/protocol"
	"edged/internal/stats"
	"edged/release/fit"
	"edged/release/manifest"
	"edged/release/selftest"
)

// inputsFolder holds what each candidate is timed on. It ends up among the dropped files, if those are kept.
const inputsFolder = ".inputs"

// Device times candidates on a board.
type Device interface {
	Name() string
	// Time is given slash paths under dir. progress has a total only during a transfer.
	Time(ctx context.Context, dir string, files []string, candidate protocol.Candidate, progress func(doing string, done, total int64)) (protocol.Timing, error)
}

// saveInputs lets a candidate be timed or sized up once the samples are gone.
func (j *job) saveInputs(c *Candidate, inputs []engine.Tensor) error {
	if j.On == nil && j.For == nil && !j.KeepDropped {
		return nil
	}
	if err := os.MkdirAll(filepath.Join(j.dir, inputsFolder), 0o755); err != nil {
		return err
	}
	for i, t := range inputs {
		array := npy.Array{Type: string(t.Type), Shape: t.Shape, Data: t.Data}
		if err := npy.WriteFile(filepath.Join(j.dir, inputFile(c, i)), array); err != nil {
			return err
		}
	}
	return nil
}

func inputFile(c *Candidate, index int) string {
	return path.Join(inputsFolder, fmt.Sprintf("%s.%d.npy", c.Name, index))
}

func (j *job) inputFiles(c *Candidate) (files []string) {
	for {
		file := inputFile(c, len(files))
		if _, err := os.Stat(filepath.Join(j.dir, file)); err != nil {
			return files
		}
		files = append(files, file)
	}
}

// timeOnDevice changes no candidate unless it gets through them all.
func (j *job) timeOnDevice(ctx context.Context) error {
	timings := map[*Candidate]protocol.Timing{}
	var slowdowns []float64
	for _, c := range j.Candidates {
		if j.objection(c) != "" { // no time could save it
			continue
		}
		timing, err := j.askDevice(ctx, c)
		if err != nil {
			return fmt.Errorf("time %s: %w", c.Name, err)
		}
		timings[c] = timing
		j.Say("%s on %s: %s", c.Name, j.On.Name(), describeTiming(timing))
		if timing.LatencyMs > 0 {
			slowdowns = append(slowdowns, timing.LatencyMs/c.LatencyMS)
		}
	}
	original := j.Candidates[0]
	switch {
	case timings[original].Failure != "":
		return fmt.Errorf("the original does not run on %s: %s", j.On.Name(), timings[original].Failure)
	case len(slowdowns) == 0:
		return fmt.Errorf("%s has room for none of the candidates beside what it serves: free some memory or disk there, or use a smaller model", j.On.Name())
	}
	j.Board = j.On.Name()
	for _, c := range j.Candidates {
		j.adopt(c, timings[c], stats.Median(slowdowns))
	}
	return nil
}

func describeTiming(t protocol.Timing) string {
	switch {
	case t.NoRoom != "":
		return "not timed, since " + t.NoRoom
	case t.Failure != "":
		return "it does not run: " + t.Failure
	case t.Estimated:
		return fmt.Sprintf("about %s on %s, beside other work", Duration(t.LatencyMs), t.Backend)
	}
	return fmt.Sprintf("%s on %s", Duration(t.LatencyMs), t.Backend)
}

// adopt keeps a candidate for which there was no room in the running, since it may fit in place of what serves now.
func (j *job) adopt(c *Candidate, t protocol.Timing, usualSlowdown float64) {
	c.LocalLatencyMS = c.LatencyMS
	c.LatencyMS = t.LatencyMs
	c.Estimated = t.Estimated
	c.Backend = t.Backend
	switch {
	case t.NoRoom != "":
		c.LatencyMS = usualSlowdown * c.LocalLatencyMS
		c.Estimated = true
		c.Untimed = t.NoRoom
	case t.Failure != "":
		c.unfit = fmt.Sprintf("it does not run on %s: %s", j.On.Name(), t.Failure)
	}
	if used := t.Device; used != "" && !slices.Contains(j.BoardDevices, used) {
		j.BoardDevices = append(j.BoardDevices, used)
	}
}

func (j *job) askDevice(ctx context.Context, c *Candidate) (protocol.Timing, error) {
	j.Progress("Signing "+c.Name, 0, -1)
	files, err := filesOf(j.dir, c.File)
	if err != nil {
		return protocol.Timing{}, err
	}
	candidate := protocol.Candidate{File: c.File, Inputs: j.inputFiles(c)}
	files = append(files, candidate.Inputs...)
	if chat := j.source.Chat; chat != nil {
		candidate.Chat = &protocol.CandidateChat{Context: chat.Context, Slots: chat.Slots, Cache: chat.Cache}
	}
	// Without an estimate or a self-test the device goes by the files, as it would for such a release.
	if e, err := fit.OnCPU(j.dir, manifest.Variant{Entries: manifest.OneFile(c.File)}, j.source.Chat); err == nil {
		candidate.MemoryBytes = e.Host.Peak()
	}
	if test, err := selftest.Make(j.path(c)); err == nil {
		candidate.SelfTest = path.Join(inputsFolder, "self-test.json")
		if err := writeFile(filepath.Join(j.dir, candidate.SelfTest), test); err != nil {
			return protocol.Timing{}, err
		}
		defer os.Remove(filepath.Join(j.dir, candidate.SelfTest))
		files = append(files, candidate.SelfTest)
	}
	return j.On.Time(ctx, j.dir, files, candidate, func(doing string, done, total int64) {
		if total == 0 {
			total = -1
		}
		j.Progress(fmt.Sprintf("%s on %s: %s", c.Name, j.On.Name(), doing), int(done), int(total))
	})
}

func writeFile(file string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, content, 0o644)
}
