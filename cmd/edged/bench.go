package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"edged/engine"
	"edged/internal/cli"
	"edged/internal/plaintext"
	"edged/internal/stats"
)

const (
	benchWarmUp  = time.Second // long enough for a GPU to raise its clocks
	benchTime    = 2 * time.Second
	benchMinRuns = 5
	benchMaxRuns = 1_000_000

	maxRandomElements = 1 << 28
)

type benchResult struct {
	Model         string  `json:"model"`
	Backend       string  `json:"backend"`
	Device        string  `json:"device"`
	Precision     string  `json:"precision"`
	LoadMs        float64 `json:"load_ms"`
	Runs          int     `json:"runs"`
	MinMs         float64 `json:"min_ms"`
	MedianMs      float64 `json:"median_ms"`
	P90Ms         float64 `json:"p90_ms"`
	P99Ms         float64 `json:"p99_ms"`
	FirstAnswerMs float64 `json:"first_answer_ms"`

	GPUBytes int64 `json:"gpu_bytes"`

	Choice   string         `json:"choice,omitempty"`
	Overflow string         `json:"overflow,omitempty"`
	Profile  *profileResult `json:"profile,omitempty"`
}

func benchCommand() *cobra.Command {
	var flags modelFlags
	var language languageBench
	var runs int
	var asJSON, profile bool
	var tune time.Duration
	cmd := &cobra.Command{
		Use:   "bench MODEL",
		Short: "Time a model, from host tensor in to host tensor out",
		Long:  "Time a model, from host tensor in to host tensor out. Inputs that are not given are random, with a batch of one.\nA language model is timed reading a prompt and writing an answer.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if runs < 0 || runs > benchMaxRuns {
				return cli.Usagef("--runs %d: choose up to %d", runs, benchMaxRuns)
			}
			if engine.IsLanguageModel(args[0]) {
				return language.run(cmd, args[0], &flags, runs, asJSON)
			}
			start := time.Now()
			model, inputs, err := flags.open(args[0], randomInput)
			if err != nil {
				return err
			}
			defer model.Close()
			loaded := time.Since(start)
			if _, err := model.Run(inputs); err != nil {
				return err
			}
			answered := time.Since(start)
			times, err := timeRuns(cmd.Context(), model, inputs, runs)
			if err != nil {
				return err
			}
			r := benchResult{
				Model: args[0], Backend: model.Backend(), Device: model.Device(), Precision: model.Precision(), Choice: model.Choice(), Overflow: model.Overflow(),
				LoadMs: milliseconds(loaded), FirstAnswerMs: milliseconds(answered), Runs: len(times),
				MinMs: slices.Min(times), MedianMs: stats.Quantile(times, 0.5), P90Ms: stats.Quantile(times, 0.9), P99Ms: stats.Quantile(times, 0.99),
			}
			_, r.GPUBytes = model.Memory()
			if profile {
				p, err := model.Profile()
				if err != nil {
					return err
				}
				r.Profile = summarise(p)
			}
			if err := r.print(cmd.OutOrStdout(), asJSON); err != nil || tune <= 0 {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Tuning for up to %v. Later runs on this device will use what it finds.\n", tune)
			ctx, cancel := context.WithTimeout(cmd.Context(), tune)
			defer cancel()
			return <-model.Tune(ctx)
		},
	}
	flags.register(cmd)
	language.register(cmd)
	cmd.Flags().IntVar(&runs, "runs", 0, "how many runs to time (default: as many as fit in two seconds, and at least five)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&profile, "profile", false, "also give each GPU dispatch's time beside its floors")
	cmd.Flags().DurationVar(&tune, "tune", 0, "then look for faster GPU kernels for this long, such as 60s")
	return cmd
}

func (r benchResult) print(out io.Writer, asJSON bool) error {
	if asJSON {
		return plaintext.NewJSONEncoder(out).Encode(r)
	}
	_, err := fmt.Fprintf(out, "Ran on %s in %s: %s\nmedian %.3f ms, min %.3f, p90 %.3f, p99 %.3f over %d runs; loaded in %.0f ms\n",
		r.Backend, r.Precision, cli.Cell(r.Device), r.MedianMs, r.MinMs, r.P90Ms, r.P99Ms, r.Runs, r.LoadMs)
	if err == nil && r.Choice != "" {
		_, err = fmt.Fprintf(out, "auto chose %s: %s\n", r.Backend, cli.Cell(r.Choice))
	}
	if err == nil && r.Overflow != "" {
		_, err = fmt.Fprintln(out, cli.Cell(r.Overflow))
	}
	if err != nil || r.Profile == nil {
		return err
	}
	return r.Profile.print(out)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// timeRuns warms the model up, then returns each run's milliseconds.
func timeRuns(ctx context.Context, model *engine.Model, inputs []engine.Tensor, runs int) ([]float64, error) {
	repeat := func(count int, period time.Duration) (times []float64, err error) {
		for end := time.Now().Add(period); len(times) < count || time.Now().Before(end) && len(times) < benchMaxRuns; {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			start := time.Now()
			if _, err := model.Run(inputs); err != nil {
				return nil, err
			}
			times = append(times, milliseconds(time.Since(start)))
		}
		return times, nil
	}
	if _, err := repeat(1, benchWarmUp); err != nil {
		return nil, err
	}
	if runs > 0 {
		return repeat(runs, 0)
	}
	return repeat(benchMinRuns, benchTime)
}

func randomInput(port engine.Port) (engine.Tensor, error) {
	shape, count := slices.Clone(port.Shape), 1
	for axis := range shape {
		if axis == 0 && shape[axis] < 0 {
			shape[axis] = 1
		}
		if shape[axis] < 0 || count > 0 && shape[axis] > maxRandomElements/count {
			return askForInput(port)
		}
		count *= shape[axis]
	}
	data := make([]byte, count*port.Type.Size())
	if port.Type == engine.Float32 {
		random := rand.New(rand.NewPCG(1, 1))
		for i := range count {
			binary.LittleEndian.PutUint32(data[4*i:], math.Float32bits(float32(random.NormFloat64())))
		}
	}
	return engine.Tensor{Type: port.Type, Shape: shape, Data: data}, nil
}
