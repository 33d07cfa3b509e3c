package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"edged/engine"
	"edged/engine/synthetic"
	"edged/internal/human"
	"edged/internal/npy"
	"edged/internal/protocol/boardreport"
)

// yardsticks lists, for each kind of work, the report's models that may stand for it, the likest first.
var yardsticks = map[string][]string{
	boardreport.Dense:     {boardreport.Dense, boardreport.Encoder, boardreport.Depthwise},
	boardreport.Depthwise: {boardreport.Depthwise, boardreport.Dense, boardreport.Encoder},
	boardreport.Encoder:   {boardreport.Encoder, boardreport.Dense, boardreport.Depthwise},
}

// languageFormats lists the same for each format of a language model.
var languageFormats = map[string][]string{
	boardreport.FP16: {boardreport.FP16, boardreport.Q8_0, boardreport.Q4_0, boardreport.Q4_K},
	boardreport.Q8_0: {boardreport.Q8_0, boardreport.Q4_0, boardreport.Q4_K, boardreport.FP16},
	boardreport.Q4_K: {boardreport.Q4_K, boardreport.Q4_0, boardreport.Q8_0, boardreport.FP16},
	boardreport.Q4_0: {boardreport.Q4_0, boardreport.Q4_K, boardreport.Q8_0, boardreport.FP16},
}

// yardstick picks a model that the board ran both in float and in int8, since a ladder depends most on how those two compare.
func yardstick(board *boardreport.Report, kind, format string) (boardreport.Run, bool) {
	for _, kind := range yardsticks[kind] {
		_, hasFloat := board.Serving(kind, boardreport.FP32)
		_, hasBytes := board.Serving(kind, boardreport.Int8)
		if !hasFloat || !hasBytes {
			continue
		}
		run, _ := board.Serving(kind, format)
		run.Seconds = bestSeconds(run)
		// Weights stored as fp16 compute as the float ones do, so that run is a second look at the same work.
		if twin, timed := board.Timed(run.Backend, kind, boardreport.FP16); timed && format == boardreport.FP32 && twin.Precision == run.Precision {
			run.Seconds = min(run.Seconds, bestSeconds(twin))
		}
		return run, true
	}
	return boardreport.Run{}, false
}

// bestSeconds is what compares with this machine's times, which are also the best of several.
func bestSeconds(run boardreport.Run) float64 { return cmp.Or(run.BestSeconds, run.Seconds) }

func languageYardstick(board *boardreport.Report, format string) (boardreport.Run, bool) {
	for _, format := range languageFormats[format] {
		if run, timed := board.Serving(boardreport.Language, format); timed && run.WeightBytes > 0 {
			return run, true
		}
	}
	return boardreport.Run{}, false
}

// checkBoardReport refuses, before any work, a report from which nothing can be estimated.
func (j *job) checkBoardReport() error {
	if j.For.ModelsRevision != synthetic.Revision {
		return fmt.Errorf("the board's report, by edged %.40q, timed other models than this edgectl generates: make it again with an edged of this version", j.For.Edged)
	}
	_, usable := yardstick(j.For, boardreport.Dense, boardreport.FP32)
	lacks := "network that ran rightly both in float and in int8"
	if j.source.Chat != nil {
		_, usable = languageYardstick(j.For, boardreport.FP16)
		lacks = "language model that ran rightly"
	}
	if !usable {
		return fmt.Errorf("the board's report times no %s: let 'edged report --json' run to its end there, or use --on", lacks)
	}
	return nil
}

// estimator scales this machine's times to a board's.
type estimator struct {
	*job
	// localRates are the seconds that a multiply-add takes here, in each generated model that has been timed.
	localRates map[synthetic.Spec]float64
}

// estimateForBoard changes no candidate unless it gets through them all.
func (j *job) estimateForBoard(ctx context.Context) error {
	e := estimator{job: j, localRates: map[synthetic.Spec]float64{}}
	estimate := e.network
	if j.source.Chat != nil {
		estimate = e.language
	}
	ran := slices.DeleteFunc(slices.Clone(j.Candidates), func(c *Candidate) bool { return c.File == "" || c.LatencyMS == 0 })
	latencies := make([]float64, len(ran))
	backends := make([]string, len(ran))
	for i, c := range ran {
		var err error
		latencies[i], backends[i], err = estimate(ctx, c)
		if err != nil {
			return fmt.Errorf("estimate the time of %s: %w", c.Name, err)
		}
	}
	board := j.For.Board
	j.Board = cmp.Or(board.Name, board.Processor, board.Architecture)
	if board.Emulated {
		j.Board = "an emulated " + j.Board
		j.Say("The report was made under an emulator, so these times say nothing of a real board.")
	}
	for i, c := range ran {
		c.Ranking = Ranking{LocalLatencyMS: c.LatencyMS, Estimated: true, Backend: backends[i]}
		c.LatencyMS = latencies[i]
		if i > 0 && board.MemoryBytes > 0 && c.MemoryBytes > board.MemoryBytes {
			c.unfit = fmt.Sprintf("it is larger than the board's %s of memory", human.Bytes(board.MemoryBytes))
		}
	}
	return nil
}

// network scales the time measured here, which has all that is particular to the model, by how much
// longer the board takes than this machine over generated models with the same mixture of work.
func (e estimator) network(ctx context.Context, c *Candidate) (ms float64, backend string, _ error) {
	work, err := e.workOf(c)
	if err != nil {
		return 0, "", err
	}
	format := boardreport.FP32
	if work.Int8 {
		format = boardreport.Int8
	}
	if len(work.MultiplyAdds) == 0 { // a model without products is bound by memory, as depthwise layers are
		work.MultiplyAdds = map[string]int64{boardreport.Depthwise: 1}
	}
	var here, there, longest float64
	for kind, multiplyAdds := range work.MultiplyAdds {
		run, _ := yardstick(e.For, kind, format) // checkBoardReport has seen to it
		rate, err := e.localRate(ctx, run)
		if err != nil {
			return 0, "", err
		}
		seconds := float64(multiplyAdds) * run.Seconds / float64(run.MultiplyAdds)
		here += float64(multiplyAdds) * rate
		there += seconds
		if seconds > longest {
			longest = seconds
			backend = run.Backend
		}
	}
	return c.LatencyMS * there / here, backend, nil
}

func (e estimator) workOf(c *Candidate) (synthetic.Work, error) {
	ports, _, err := engine.Check(e.path(c))
	if err != nil {
		return synthetic.Work{}, err
	}
	shapes := map[string][]int{}
	for i, port := range ports {
		input, err := npy.ReadFile(filepath.Join(e.dir, inputFile(c, i)))
		if err != nil {
			return synthetic.Work{}, err
		}
		shapes[port.Name] = input.Shape
	}
	return synthetic.WorkOf(e.path(c), shapes)
}

// localRate times here the model that the board ran, as the candidates were timed.
func (e estimator) localRate(ctx context.Context, run boardreport.Run) (float64, error) {
	spec := synthetic.Spec{Kind: run.Kind, Format: run.Format, Small: e.For.SmallModels}
	if rate, known := e.localRates[spec]; known {
		return rate, nil
	}
	e.Progress(fmt.Sprintf("Timing the report's %s model in %s", run.Kind, run.Format), 0, -1)
	file := filepath.Join(e.dir, inputsFolder, "generated.onnx")
	defer os.Remove(file)
	example, err := generate(file, spec)
	if err != nil {
		return 0, err
	}
	model, err := synthetic.Open(file, example, e.engineOptions())
	if err != nil {
		return 0, err
	}
	defer model.Close()
	var times []float64
	for range turns {
		ms, err := timeOf(ctx, model.Answer)
		if err != nil {
			return 0, err
		}
		times = append(times, ms)
	}
	e.localRates[spec] = slices.Min(times) / 1000 / float64(example.MultiplyAdds)
	return e.localRates[spec], nil
}

func generate(file string, spec synthetic.Spec) (example synthetic.Example, _ error) {
	err := create(file, func(to io.Writer) (err error) {
		example, err = synthetic.Write(to, spec)
		return err
	})
	return example, err
}

// language goes by the board alone: a token reads every weight once, and this machine's caches would flatter the generated model.
func (e estimator) language(_ context.Context, c *Candidate) (ms float64, backend string, _ error) {
	keys, err := engine.ReadMetadata(e.path(c))
	if err != nil {
		return 0, "", err
	}
	fileType, _ := keys["general.file_type"].(int64)
	run, timed := languageYardstick(e.For, formatOf(fileType))
	if !timed {
		return 0, "", errors.New("the report times no language model")
	}
	return 1000 * bestSeconds(run) * float64(c.FileBytes) / float64(run.WeightBytes), run.Backend, nil
}

// formatOf names the report's format that is likest a GGUF file's general.file_type.
func formatOf(fileType int64) string {
	const f32, f16, q4_0, q4_1, q8_0, q5_0, q5_1, bf16 = 0, 1, 2, 3, 7, 8, 9, 32
	switch fileType {
	case f32, f16, bf16:
		return boardreport.FP16
	case q8_0:
		return boardreport.Q8_0
	case q4_0, q4_1, q5_0, q5_1:
		return boardreport.Q4_0
	}
	return boardreport.Q4_K
}
