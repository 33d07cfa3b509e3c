package optimize

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/engine/synthetic"
	"edged/internal/protocol"
	"edged/internal/protocol/boardreport"
	"edged/internal/testenv"
	"edged/release/manifest"
)

func names(candidates []*Candidate) (all []string) {
	for _, c := range candidates {
		all = append(all, c.Name)
	}
	return all
}

func TestWithNoBoardToGoByAMuchSmallerCandidateIsKept(t *testing.T) {
	ladder := func(board string) *Report {
		r := &Report{Cost: "latency", Board: board}
		for _, c := range []struct {
			name             string
			quality, latency float64
			size             int64
		}{
			{"original", 1, 40, 1000},
			{"int8", 0.95, 50, 300},
			{"pruned", 0.9, 42, 800}, // faster than int8 here, but no gain on the original
			{"small", 0.8, 30, 1000},
			{"small-int8", 0.75, 31, 300},
			{"smaller-int8", 0.7, 30, 290},
			{"emulated", 0.65, 90, 100},
		} {
			r.Candidates = append(r.Candidates, &Candidate{Name: c.name, Quality: &c.quality, LatencyMS: c.latency, FileBytes: c.size})
		}
		r.chooseLadder()
		return r
	}
	kept := ladder("").Ladder()
	if !slices.Equal(names(kept), []string{"original", "int8", "small", "small-int8"}) {
		t.Fatalf("kept %v", names(kept))
	}
	for i, why := range []string{"the original", "no faster than original here, but 30% of its size", "75% of the latency of original", "no faster than small here"} {
		if !strings.HasPrefix(kept[i].Kept, why) {
			t.Errorf("%s was kept since %q", kept[i].Name, kept[i].Kept)
		}
	}
	if kept := names(ladder("pi").Ladder()); !slices.Equal(kept, []string{"original", "small"}) {
		t.Errorf("by a board's own times, kept %v", kept)
	}
}

// fakeDevice answers by the end of a candidate's file name, and fails for any other.
type fakeDevice map[string]protocol.Timing

func (fakeDevice) Name() string { return "pi" }

func (d fakeDevice) Time(_ context.Context, dir string, files []string, c protocol.Candidate, _ func(string, int64, int64)) (protocol.Timing, error) {
	for _, file := range slices.Concat(c.Inputs, []string{c.File, c.SelfTest}) {
		if _, err := os.Stat(filepath.Join(dir, file)); err != nil || !slices.Contains(files, file) {
			return protocol.Timing{}, errors.New("it was not sent " + file)
		}
	}
	for ending, timing := range d {
		if strings.HasSuffix(c.File, ending+".onnx") {
			timing.Device = "a processor"
			return timing, nil
		}
	}
	return protocol.Timing{}, errors.New("pi lost its connection")
}

func byLatency(t *testing.T, options Options) (outcome, error) {
	o := outcome{t: t, out: filepath.Join(t.TempDir(), "ladder")}
	options.Out = o.out
	options.Cost = "latency"
	options.Backend = "cpu"
	options.Say = t.Logf
	options.Progress = func(string, int, int) {}
	var err error
	o.Report, err = Run(t.Context(), options)
	return o, err
}

func mnist(t *testing.T) Options {
	samples := photos(t, "chelsea.png", "astronaut.png", "rocket.jpg", "exif-orientation-6.jpg")
	return Options{Model: testenv.Shared(t, "models/mnist.onnx"), Samples: samples, Try: []string{tryHalves, tryBytes}, MinQuality: new(0.0)}
}

func TestALateFailureLosesNoCandidate(t *testing.T) {
	options := mnist(t)
	options.On = fakeDevice{"mnist": {LatencyMs: 1000}}
	first, err := byLatency(t, options)
	if !errors.Is(err, ErrUnranked) || first.Board != "" || first.Candidates[0].LatencyMS == 1000 {
		t.Fatalf("got %v, and a report for %q", err, first.Board)
	}
	wantError(t, err, "time int8: pi lost its connection")

	again := func(from outcome, int8 protocol.Timing) outcome {
		o, err := byLatency(t, Options{Model: from.out, KeepDropped: true, On: fakeDevice{"mnist": {LatencyMs: 1000}, "int8": int8}})
		must(t, err)
		if *o.candidate("int8").Quality != *first.candidate("int8").Quality || o.Board != "pi" {
			t.Errorf("the report changed to %+v", o.Report)
		}
		return o
	}
	slow := again(first, protocol.Timing{LatencyMs: 1200})
	slow.wantDropped("int8", "its latency is 1000 ms")
	slow.wantDropped("fp16", "computes just as the original does")
	if c := again(slow, protocol.Timing{LatencyMs: 1200, Estimated: true}).candidate("int8"); !strings.Contains(c.Kept, "by a rough estimate") {
		t.Errorf("a busy device's estimate dropped %+v", c)
	}
	fast := again(slow, protocol.Timing{LatencyMs: 400})
	if c := fast.candidate("int8"); c.Kept != "40% of the latency of mnist" || c.LocalLatencyMS != first.candidate("int8").LatencyMS {
		t.Errorf("got %+v", c)
	}
	again(fast, protocol.Timing{Failure: "the driver crashed"}).wantDropped("int8", "it does not run on pi: the driver crashed")
	c := again(fast, protocol.Timing{NoRoom: "it needs 1 GiB"}).candidate("int8")
	if want := 1000 * c.LocalLatencyMS / first.Candidates[0].LatencyMS; !c.Estimated || c.Untimed != "it needs 1 GiB" || math.Abs(c.LatencyMS-want) > 1e-6 {
		t.Errorf("got %+v, want %g ms", c, want)
	}
}

func TestOnlyAFolderAsItWasWrittenIsRankedAgain(t *testing.T) {
	options := mnist(t)
	plain, err := byLatency(t, options)
	must(t, err)
	options.KeepDropped = true
	whole, err := byLatency(t, options)
	must(t, err)
	again := func(dir string) error {
		_, err := byLatency(t, Options{Model: dir, On: fakeDevice{"": {LatencyMs: 1}}})
		return err
	}
	wantError(t, again(plain.out), "without --keep-dropped")
	wantError(t, again(shapesRelease()), "optimize did not write it")
	report, err := os.ReadFile(filepath.Join(whole.out, reportFile))
	must(t, err)
	for old, changed := range map[string]string{`"dropped/mnist-fp16.onnx"`: `"dropped/../elsewhere"`, `"mnist.onnx"`: `"other.onnx"`, `"candidates": [`: `"candidates": [null,`} {
		put(t, whole.out, reportFile, bytes.Replace(report, []byte(old), []byte(changed), 1))
		wantError(t, again(whole.out), "does not describe the variants")
	}
	put(t, whole.out, reportFile, report)
	must(t, again(whole.out))
	other, err := os.ReadFile(testenv.SmallModel())
	must(t, err)
	put(t, whole.out, "mnist.onnx", other)
	wantError(t, again(whole.out), "not the file that was measured")
}

func madeUpBoard(t *testing.T) *boardreport.Report {
	board, err := boardreport.ReadFile(filepath.Join(testenv.Root(), "internal/protocol/boardreport/testdata/made-up.json"))
	must(t, err)
	return board
}

func TestAnEstimateFollowsTheMixtureOfWork(t *testing.T) {
	// The board takes 10 ns for each multiply-add of one generated model, and this machine 1 ns for those of any.
	for _, slowKind := range []string{boardreport.Dense, boardreport.Depthwise, boardreport.Encoder} {
		j := &job{dir: t.TempDir(), Options: Options{For: &boardreport.Report{}}}
		e := estimator{job: j, localRates: map[synthetic.Spec]float64{}}
		var specs []synthetic.Spec
		for kind := range yardsticks {
			for _, format := range []string{boardreport.FP32, boardreport.Int8} {
				run := boardreport.Run{Backend: "cpu", Kind: kind, Format: format, Outcome: boardreport.Right, Work: boardreport.Work{MultiplyAdds: 1e9, Seconds: 1}}
				if kind == slowKind && format == boardreport.Int8 {
					run.Seconds = 10
				}
				j.For.Runs = append(j.For.Runs, run)
				e.localRates[synthetic.Spec{Kind: kind, Format: format}] = 1e-9
				specs = append(specs, synthetic.Spec{Kind: kind, Format: format, Small: true})
			}
		}
		for _, spec := range slices.DeleteFunc(specs, func(s synthetic.Spec) bool { return s.Kind != slowKind }) {
			c := &Candidate{Name: spec.Format, File: spec.Format + ".onnx", LatencyMS: 3}
			example, err := generate(j.path(c), spec)
			must(t, err)
			model, err := engine.Open(j.path(c), engine.Options{Backend: "cpu"})
			must(t, err)
			port := model.Inputs()[0]
			model.Close()
			must(t, j.saveInputs(c, []engine.Tensor{{Type: port.Type, Shape: port.Shape, Data: make([]byte, 4*len(example.Input))}}))
			work, err := e.workOf(c)
			must(t, err)
			if share := float64(work.MultiplyAdds[spec.Kind]) / float64(example.MultiplyAdds); share < 0.9 || share > 1 {
				t.Errorf("%v has %d multiply-adds, but %v were counted", spec, example.MultiplyAdds, work)
			}
			ms, _, err := e.network(t.Context(), c)
			want := map[string]float64{boardreport.FP32: 3, boardreport.Int8: 30}[spec.Format]
			if err != nil || math.Abs(ms-want) > 0.1*want {
				t.Errorf("%v would take %g ms, want %g (%v)", spec, ms, want, err)
			}
		}
	}
}

func TestALanguageModelIsEstimatedFromItsSizeAndFormat(t *testing.T) {
	board := madeUpBoard(t)
	options := Options{Model: testenv.Shared(t, "models/stories260K.gguf"), Samples: t.TempDir(), MinQuality: new(0.0), For: board}
	o, err := byLatency(t, options)
	must(t, err)
	for name, format := range map[string]string{"q8_0": boardreport.Q8_0, "q4_0": boardreport.Q4_0} {
		run, _ := board.Serving(boardreport.Language, format)
		c := o.candidate(name)
		if want := 1000 * run.Seconds * float64(c.FileBytes) / float64(run.WeightBytes); c.LatencyMS != want || !strings.HasPrefix(c.Latency(), "~") {
			t.Errorf("%s takes %s, want about %g ms", name, c.Latency(), want)
		}
	}
}

func TestAReportThatTimesTooLittleIsRefusedBeforeAnyWork(t *testing.T) {
	options := mnist(t)
	options.For = madeUpBoard(t)
	options.For.Runs = slices.DeleteFunc(options.For.Runs, func(run boardreport.Run) bool { return run.Format == boardreport.Int8 })
	o, err := byLatency(t, options)
	wantError(t, err, "times no network that ran rightly both in float and in int8")
	if left, _ := os.ReadDir(filepath.Dir(o.out)); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	options.For.ModelsRevision++
	_, err = byLatency(t, options)
	wantError(t, err, "timed other models")
}

func FuzzEarlierReport(f *testing.F) {
	f.Add([]byte(`{"v":1,"cost":"latency","candidates":[{"name":"a","file":"a.onnx"},{"name":"b","file":"dropped/b.onnx","dropped":"slow","outranked":true}]}`))
	f.Fuzz(func(t *testing.T, report []byte) {
		variants := []manifest.Variant{{Name: "a", Entries: manifest.OneFile("a.onnx")}}
		j := &job{dir: t.TempDir(), source: &source{Manifest: &manifest.Manifest{Variants: variants}, dir: t.TempDir()}}
		put(t, j.source.dir, reportFile, report)
		if j.readEarlier() != nil {
			return
		}
		for _, c := range j.Candidates {
			_ = j.reenter(c) // the files are not there
			if c.File != "" && !filepath.IsLocal(c.File) {
				t.Errorf("%q is outside the folder", c.File)
			}
		}
		j.chooseLadder()
	})
}

func TestADisturbedRunInAReportGivesWayToABetterOne(t *testing.T) {
	run := func(format string, median, best float64) boardreport.Run {
		work := boardreport.Work{MultiplyAdds: 1, Seconds: median, BestSeconds: best}
		return boardreport.Run{Backend: boardreport.CPU, Kind: boardreport.Dense, Format: format, Outcome: boardreport.Right, Work: work}
	}
	board := &boardreport.Report{Runs: []boardreport.Run{run(boardreport.FP32, 9, 8), run(boardreport.FP16, 5, 4), run(boardreport.Int8, 7, 6)}}
	for format, want := range map[string]float64{boardreport.FP32: 4, boardreport.Int8: 6} {
		if got, _ := yardstick(board, boardreport.Encoder, format); got.Seconds != want || got.Format != format {
			t.Errorf("%s is measured by %+v, want %g s", format, got, want)
		}
	}
}
