package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"edged/agent/governor"
	"edged/engine"
	"edged/internal/cli"
	"edged/internal/human"
	"edged/internal/plaintext"
	"edged/release"
	"edged/release/fit"
	"edged/release/manifest"
	"edged/telemetry"
)

// systemShare of a board's memory is taken to be in use before any model, up to systemBytes.
const systemShare, systemBytes = 4, 768 << 20

// fitRun is `edged fit`.
type fitRun struct {
	model   modelFlags
	cache   cacheFlags
	options engine.FitOptions
	slots   int
	memory  sizeFlag

	dir      string
	variants []manifest.Variant
	chat     *manifest.Chat
	report   fitReport
}

func fitCommand() *cobra.Command {
	var r fitRun
	var shapes []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "fit MODEL",
		Short: "Say how much memory a model needs, and whether it fits",
		Long: `Say how much memory a model or a release's folder needs, where it would run, and what to change if it does not fit.
It reads the graph but not the weights. It exits 1 if not even the lightest variant fits.`,
		Example: `  edged fit resnet50.onnx
  edged fit llama.gguf --board orin-nano --context 8192
  edged fit faces/ --board pi4 --memory 1GiB`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			r.options.Shapes, err = parseShapes(shapes)
			if err = cmp.Or(err, r.model.check(), r.cache.check()); err == nil {
				r.options.Options = r.model.options
				err = r.find(args[0])
			}
			if err == nil {
				err = r.estimate()
			}
			if errors.Is(err, engine.ErrInput) {
				return cli.Usagef("%v", err)
			} else if err != nil {
				return err
			}
			if asJSON {
				err = plaintext.NewJSONEncoder(cmd.OutOrStdout()).Encode(r.report)
			} else {
				err = r.report.print(cmd.OutOrStdout())
			}
			if err == nil && !r.report.Fits {
				err = fmt.Errorf("%s does not fit", args[0])
			}
			return err
		},
	}
	r.model.registerPlacement(cmd)
	r.cache.register(cmd)
	cmd.Flags().StringVar(&r.options.Board, "board", "", "assume this board, by `NAME`: pi4, pi5, nano, xavier, orin-nano, agx-orin or laptop")
	cmd.Flags().Var(&r.memory, "memory", "assume a device with this much memory, such as 2GiB")
	cmd.Flags().IntVar(&r.slots, "slots", 0, "the `N` answers that a language model writes at once (default 2, as the daemon's)")
	cmd.Flags().StringArrayVar(&shapes, "shape", nil, "plan for this shape of an input, as `NAME=1,3,224,224`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

// find takes a release's folder, its model.toml, or a model file.
func (r *fitRun) find(path string) error {
	found, err := release.Find(path)
	if err != nil {
		return err
	}
	r.dir, r.variants = found.Dir, found.Variants()
	if found.File != "" { // which may be one of a variant's several
		for i := range r.variants {
			r.variants[i].Entries = manifest.OneFile(found.File)
		}
	}
	if found.Manifest != nil {
		r.chat = found.Manifest.Chat
	}
	if found.Manifest == nil && engine.IsLanguageModel(path) {
		r.chat = new(manifest.DefaultChat)
	}
	switch {
	case r.slots < 0 || r.slots > manifest.MaxSlots:
		return cli.Usagef("--slots %d: choose up to %d", r.slots, manifest.MaxSlots)
	case r.chat == nil && (r.cache != cacheFlags{} || r.slots != 0):
		return cli.Usagef("--context, --cache and --slots are for a language model: give this one's sizes with --shape")
	case len(r.variants[0].Entries) > 1 && len(r.options.Shapes) > 0:
		return cli.Usagef("--shape is about one model, and each variant here has several: name one of their files")
	case r.chat != nil && len(r.options.Shapes) > 0:
		return cli.Usagef("a language model takes no --shape: give its size with --context")
	case r.chat != nil:
		r.chat.Context, r.chat.Cache, r.chat.Slots = cmp.Or(r.cache.context, r.chat.Context), cmp.Or(r.cache.cache, r.chat.Cache), cmp.Or(r.slots, r.chat.Slots)
	}
	return nil
}

// measureFree leaves out what the governor keeps for the rest of the device.
func (r *fitRun) measureFree(boardMemory int64) error {
	total := uint64(cmp.Or(int64(r.memory), boardMemory))
	available := total - min(total/systemShare, systemBytes)
	if r.report.Assumed = total > 0; total == 0 {
		var err error
		if available, total, err = telemetry.NewBoard("/sys").Memory(); err != nil {
			return fmt.Errorf("measure the free memory: %w; give it with --memory", err)
		}
	}
	r.report.MemoryBytes, r.report.FreeBytes = int64(total), int64(available-min(governor.Reserve(total), available))
	return nil
}

func (r *fitRun) estimate() error {
	var pools []engine.Footprint
	for i, v := range r.variants {
		e, err := fit.Variant(r.dir, v, r.chat, r.options)
		if err == nil && i == 0 {
			err = r.measureFree(e.BoardMemory)
		}
		if err != nil {
			return err
		}
		row := describeFit(v.Name, e)
		if row.Fits = row.PeakBytes <= r.report.FreeBytes; !row.Fits {
			row.Advice = r.advise(v, e)
		}
		pools, r.report.Variants = append(pools, fit.Pool(e)), append(r.report.Variants, row)
	}
	r.report.Loaded, r.report.LadderBytes = []string{}, fit.Together(pools)
	for i, v := range r.variants {
		if fit.Together(pools[i:]) <= r.report.FreeBytes {
			r.report.Fits, r.report.Loaded = true, append(r.report.Loaded, v.Name)
		}
	}
	return nil
}

// advise lists changes, each of which was estimated to be enough.
func (r *fitRun) advise(v manifest.Variant, e engine.Estimate) (advice []string) {
	fits := func(settings *manifest.Chat, options engine.FitOptions) bool {
		other, err := fit.Variant(r.dir, v, settings, options)
		return err == nil && fit.Pool(other).Peak() <= r.report.FreeBytes
	}
	add := func(enough bool, format string, args ...any) {
		if enough {
			advice = append(advice, fmt.Sprintf(format, args...))
		}
	}
	pool, other := fit.Pool(e), r.options
	if other.Backend = "cpu"; r.options.Backend != "cpu" {
		add(fits(r.chat, other), "use the cpu back end")
	}
	if other = r.options; e.Backend == "vulkan" && e.Precision == "fp32" {
		other.Precision = "fp16"
		add(fits(r.chat, other), "use fp16 precision")
	}
	smaller := "make a lighter variant with 'edgectl optimize'"
	if c := r.chat; c != nil {
		const shortest = 128
		shorter := *c
		for shorter.Context /= 2; shorter.Context >= shortest && !fits(&shorter, r.options); {
			shorter.Context /= 2
		}
		add(shorter.Context >= shortest, "shorten the context to %d", shorter.Context)
		add(c.Slots > 1 && fits(&manifest.Chat{Context: c.Context, Slots: 1, Cache: c.Cache}, r.options), "use one slot")
		add(c.Cache != manifest.CacheInt8 && fits(&manifest.Chat{Context: c.Context, Slots: c.Slots, Cache: manifest.CacheInt8}, r.options), "use an int8 cache")
		smaller = "requantise it with 'edgectl optimize', or use a smaller model"
	} else if pool.Activations > pool.Weights {
		smaller = "use a smaller batch or image"
	}
	return append(advice, "free "+human.Bytes(pool.Peak()-r.report.FreeBytes), smaller)
}
