package placement

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"edged/engine/internal/budget"
	"edged/engine/internal/decoder"
	"edged/engine/internal/format"
	"edged/engine/internal/format/gguf"
	"edged/engine/internal/gpu/vulkan"
	"edged/engine/internal/plan"
)

// DecoderOptions are engine.LanguageOptions.
type DecoderOptions struct {
	Options
	Context, Slots int
	Cache          string
}

// checked fills in the defaults.
func (o DecoderOptions) checked() (_ DecoderOptions, err error) {
	o.Cache = cmp.Or(o.Cache, "fp16")
	if o.Cache != "fp16" && o.Cache != "int8" {
		return o, fmt.Errorf("there is no cache type %q: use fp16 or int8", o.Cache)
	}
	o.Options, err = o.Options.checked()
	return o, err
}

func (o DecoderOptions) config(p Placement) decoder.Config {
	return decoder.Config{
		Context:     o.Context,
		Slots:       o.Slots,
		Int8Cache:   o.Cache == "int8",
		Accelerator: p.accelerator(),
		Wide:        p != onCPU && p.gpu.Matrix != nil,
	}
}

// Decoder is a language model, on the back end that was chosen for it. See engine.LanguageModel.
type Decoder struct {
	*decoder.Model
	Placement
	verdict verdict
}

// OpenDecoder maps the model at path.
func OpenDecoder(path string, options DecoderOptions) (*Decoder, error) {
	options, err := options.checked()
	if err != nil {
		return nil, err
	}
	place, err := offered(options.Options)
	if err != nil {
		return nil, err
	}
	v, err := place.decideForDecoder(path, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	place = place.after(v)
	d, err := openDecoder(path, options, place)
	// State cannot follow a plan to the CPU, as other models' plans go when the GPU fails them, so the whole model goes.
	if err != nil && options.Backend == "auto" && place != onCPU {
		v = verdict{Reason: fmt.Sprintf("it failed on the GPU: %v", err), basis: gpuFailure}
		d, err = openDecoder(path, options, onCPU)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	d.verdict = v
	return d, nil
}

// Choice says why "auto" put the model where it is.
func (d *Decoder) Choice() string { return d.verdict.Reason }

// Timed reports that "auto" has timed the model on a GPU that worked.
func (d *Decoder) Timed() bool { return d.verdict.basis == timing }

func openDecoder(path string, options DecoderOptions, place Placement) (*Decoder, error) {
	file, err := format.OpenWeights(path)
	if err != nil {
		return nil, err
	}
	return loadDecoder(path, file, options, place)
}

// loadDecoder takes the file over, whether or not it succeeds.
func loadDecoder(path string, file *gguf.File, options DecoderOptions, place Placement) (_ *Decoder, err error) {
	d := &Decoder{Placement: place}
	if place != onCPU {
		if err := d.allot(path, file, options); err != nil {
			file.Close()
			return nil, err
		}
	}
	d.Model, err = decoder.Load(file, options.config(d.Placement))
	return d, err
}

// allot fixes one layout for all the model's plans, since they share its state, with room for the largest.
func (d *Decoder) allot(path string, file *gguf.File, options DecoderOptions) error {
	outline, err := decoder.Sketch(file, options.config(d.Placement))
	if err != nil {
		return err
	}
	largest, err := outline.Largest()
	if err != nil {
		return err
	}
	// Handing every layer's products to and from the CPU would be slower than the CPU alone.
	for _, n := range largest[0].Nodes {
		if reason := d.gpu.Refuses(n); reason != "" && plan.IsHeavy(n) {
			return fmt.Errorf("the GPU cannot run %v: %s; use the cpu back end", n, reason)
		}
	}
	measure := func(trying *vulkan.Budget) (time.Duration, error) {
		return timeWhole(path, options.config(Placement{gpu: trying}))
	}
	layout := d.divide(largest, false, options.Options, measure)
	d.gpu.Fixed = &layout
	_, accelerated := plan.Parts(largest[0], layout.Apply(largest[0], d.gpu.Target))
	if len(accelerated) == 0 && layout.Way == budget.Layers {
		d.Placement = onCPU
	}
	return nil
}

// timeWhole loads a model, and estimates how long a short prompt and its answer take.
func timeWhole(path string, config decoder.Config) (time.Duration, error) {
	file, err := format.OpenWeights(path)
	if err != nil {
		return 0, err
	}
	m, err := decoder.Load(file, config)
	if err != nil {
		return 0, err
	}
	defer m.Close()
	return newStopwatch(Options{}).timeAnswer(unlimited, m, math.MaxInt64)
}

// Memory returns the bytes that the weights, the KV cache and the plans take now.
func (d *Decoder) Memory() (host, gpu int64) { return d.withStreamed(d.Model.Memory()) }
