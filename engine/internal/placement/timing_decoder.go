package placement

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"edged/engine/internal/cache"
	"edged/engine/internal/decoder"
	"edged/engine/internal/format"
	"edged/engine/internal/format/gguf"
)

const (
	// A language model is judged by how long it takes to read a prompt and write an answer of these lengths.
	promptTokens, answerTokens = 64, 64
	// At least sampleBytes of its weights are timed. Fewer would fit in a processor's caches, and would be
	// outweighed by what a GPU spends on each pass.
	sampleBytes = 64 << 20
)

// chooseForDecoder is choose, for a language model.
func (p Placement) chooseForDecoder(options DecoderOptions, file *gguf.File) verdict {
	return p.chooseBy(options.Options, func() cache.File { return p.decoderVerdictFile(options, file) })
}

// decoderVerdictFile is named for the weights' sizes and formats, so that a fine-tuned version needs no timing.
func (p Placement) decoderVerdictFile(options DecoderOptions, file *gguf.File) cache.File {
	digest := sha256.New()
	fmt.Fprintln(digest, p.gpu.Half, options.Cache, file.Metadata["general.architecture"])
	for _, name := range slices.Sorted(maps.Keys(file.Tensors)) {
		t := file.Tensors[name]
		fmt.Fprintln(digest, name, t.Format, t.Rows, t.Columns)
	}
	return verdictFileOf(digest)
}

// decideForDecoder returns the verdict on a language model, and times it if there is none yet.
func (p Placement) decideForDecoder(path string, options DecoderOptions) (verdict, error) {
	if v, byRule := p.rule(options.Options); byRule {
		return v, nil
	}
	file, err := format.OpenWeights(path)
	if err != nil {
		return verdict{}, err
	}
	defer file.Close()
	if v := p.chooseForDecoder(options, file); v.basis != guess {
		return v, nil
	}
	if err := decoder.Check(file); err != nil {
		return verdict{}, err
	}
	w := newStopwatch(options.Options)
	w.begin()
	host := &sample{path: path, options: options}
	onCPU, err := host.time(w, unlimited, math.MaxInt64)
	host.close()
	if err != nil { // loading the whole model, or its first step, words what is wrong with it
		return verdict{Reason: fmt.Sprintf("it could not be timed: %v", err), basis: rule}, nil
	}

	gpu := *p.gpu
	gpu.GiveUp = w.giveUp
	device := &sample{path: path, options: options, place: Placement{gpu: &gpu}}
	onGPU, err := device.time(w, w.limited, hopelessRatio*onCPU)
	cramped := err == nil && device.cramped
	w.release(device.close)

	prefix := fmt.Sprintf("reading %d tokens and writing %d takes about %s on the CPU and ", promptTokens, answerTokens, inMilliseconds(onCPU))
	v := w.judge(prefix, onCPU, onGPU, err)
	if !cramped { // otherwise the times hold only for today's budget
		p.rememberUnless(w.Unstored, p.decoderVerdictFile(options, file), v)
	}
	return v.heeding(w.Timing), nil
}

// sample is a few of a language model's layers, on one back end.
type sample struct {
	path    string
	options DecoderOptions
	place   Placement

	model   *decoder.Model
	share   float64 // of the whole model's work
	cramped bool    // the GPU's budget had no room for all of it
}

// load keeps the context and the slots, so that the whole model finds its kernels compiled.
func (s *sample) load() (time.Duration, error) {
	file, err := format.OpenWeights(s.path)
	if err != nil {
		return 0, err
	}
	s.share = decoder.Shorten(file, sampleBytes)
	options := s.options
	if options.Overflow == "auto" {
		options.Overflow = "cpu" // which needs no timing of its own
	}
	d, err := loadDecoder(s.path, file, options, s.place)
	if err != nil {
		return 0, err
	}
	s.model = d.Model
	s.cramped = d.Placement != s.place
	return 0, nil
}

// time estimates how long the whole model would take over a prompt and its answer.
func (s *sample) time(w *stopwatch, execute executor, hopeless time.Duration) (time.Duration, error) {
	if _, err := execute(s.load); err != nil {
		return 0, err
	}
	took, err := w.timeAnswer(execute, s.model, time.Duration(min(float64(hopeless)*s.share, float64(time.Hour))))
	return time.Duration(float64(took) / s.share), err
}

func (s *sample) close() {
	if s.model != nil {
		s.model.Close()
	}
}

// timeAnswer estimates how long a loaded model takes over a prompt and its answer.
func (w *stopwatch) timeAnswer(execute executor, m *decoder.Model, hopeless time.Duration) (time.Duration, error) {
	feed := func(tokens int) func() error {
		return func() error {
			m.Truncate(0, 0)
			// Asking for logits keeps the next pass from starting early.
			_, err := m.Step([]decoder.Feed{{Tokens: make([]int32, tokens), Logits: 1}})
			return err
		}
	}
	token, _, err := w.time(execute, feed(1), hopeless/answerTokens)
	if err != nil {
		return 0, err
	}
	prompt, _, err := w.time(execute, feed(min(promptTokens, m.Context())), hopeless)
	return prompt + answerTokens*token, err
}
