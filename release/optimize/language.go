package optimize

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"edged/engine"
	"edged/engine/compress"
	"edged/release/check"
	"edged/task/chat"
)

const (
	// unlikely is the probability below which the original's tokens are lumped together, so that its answers fit in memory.
	unlikely = 1e-5
)

// languageBench measures GGUF candidates, the original first.
type languageBench struct {
	*job
	passages [][]int32
	original [][][]likelihood // for each passage, after each token
}

type likelihood struct {
	token int32
	logP  float32
}

func (j *job) lightenLanguage(ctx context.Context, files []string) error {
	first := j.listGiven()
	model, err := chat.Load(chat.File{Dir: j.dir, Name: first.File, Chat: *j.source.Chat})
	if err != nil {
		return err
	}
	b := &languageBench{job: j}
	j.setMeasure(divergence)
	b.passages = j.readPassages(ctx, files, model.Tokenizer.Encode, model.Context)
	j.HeldBack = len(b.passages)
	if b.passages == nil {
		j.sayNoSamples("texts")
	} else {
		j.Say("Measuring on %d passages of text.", j.HeldBack)
	}
	if err := j.tryGiven(ctx, b.try); err != nil {
		return err
	}
	for _, format := range []string{"q8_0", "q4_k", "q4_0"} {
		if !j.wants(format) {
			continue
		}
		if _, err := j.add(ctx, format, b.try, func(_ *Candidate, to io.Writer) error {
			return compress.Requantize(ctx, to, j.path(first), strings.ToUpper(format))
		}); err != nil {
			return err
		}
	}
	return j.timeInTurns(ctx, b.time)
}

func (b *languageBench) load(c *Candidate) (*engine.LanguageModel, error) {
	settings := b.source.Chat
	return engine.OpenLanguage(b.path(c), engine.LanguageOptions{Options: b.engineOptions(), Context: settings.Context, Slots: settings.Slots, Cache: settings.Cache})
}

func timeToken(ctx context.Context, model *engine.LanguageModel) (float64, error) {
	return timeOf(ctx, func() error {
		model.Truncate(0, model.Length(0)%model.Context())
		_, err := model.Step([]engine.Feed{{Tokens: []int32{0}}})
		return err
	})
}

func (b *languageBench) time(ctx context.Context, c *Candidate) (float64, error) {
	model, err := b.load(c)
	if err != nil {
		return 0, err
	}
	defer model.Close()
	return timeToken(ctx, model)
}

func (b *languageBench) try(ctx context.Context, c *Candidate) error {
	model, err := b.load(c)
	if err != nil {
		return err
	}
	defer model.Close()
	c.LatencyMS, err = timeToken(ctx, model)
	host, gpu := model.Memory()
	if c.MemoryBytes, b.Device = host+gpu, model.Device(); err != nil || b.passages == nil {
		return err
	}
	var tally check.Tally
	for i := range b.passages {
		b.Progress("Measuring "+c.Name, i, len(b.passages))
		kl, err := b.divergenceOn(model, i)
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		tally.Add(check.Outcome{Credit: math.Exp(-kl), Evidence: true, Figure: kl, Weight: float64(len(b.passages[i]))})
	}
	b.judge(c, &tally)
	return nil
}

// divergenceOn returns the mean for the tokens of one passage. The first model to be given a passage is the original.
func (b *languageBench) divergenceOn(model *engine.LanguageModel, index int) (float64, error) {
	passage := b.passages[index]
	model.Truncate(0, 0)
	predictions, err := model.Step([]engine.Feed{{Tokens: passage, Logits: len(passage)}})
	if err != nil {
		return 0, err
	}
	isOriginal := index == len(b.original)
	if isOriginal {
		b.original = append(b.original, make([][]likelihood, len(passage)))
	}
	total := 0.0
	for position, logits := range slices.Collect(slices.Chunk(predictions[0].Logits, model.Vocabulary())) {
		logSoftmax(logits)
		if isOriginal {
			b.original[index][position] = likely(logits)
		}
		total += divergenceFrom(b.original[index][position], logits)
	}
	if math.IsNaN(total) || math.IsInf(total, 0) {
		return 0, errors.New("its answers hold NaN or infinity, or its vocabulary is not the original's")
	}
	return max(total/float64(len(passage)), 0), nil
}

func logSoftmax(logits []float32) {
	peak, sum := slices.Max(logits), 0.0
	for _, x := range logits {
		if x > peak-30 {
			sum += math.Exp(float64(x - peak))
		}
	}
	offset := peak + float32(math.Log(sum))
	for i := range logits {
		logits[i] -= offset
	}
}

func likely(logP []float32) (tokens []likelihood) {
	least := float32(math.Log(unlikely))
	for token, x := range logP {
		if x >= least {
			tokens = append(tokens, likelihood{int32(token), x})
		}
	}
	return tokens
}

func divergenceFrom(original []likelihood, logQ []float32) (sum float64) {
	const least = 1e-6 // about what rounding leaves of the rest
	restP, restQ := 1.0, 1.0
	for _, l := range original {
		if int(l.token) >= len(logQ) {
			return math.Inf(1)
		}
		p := math.Exp(float64(l.logP))
		sum += p * float64(l.logP-logQ[l.token])
		restP, restQ = restP-p, restQ-math.Exp(float64(logQ[l.token]))
	}
	restP, restQ = max(restP, least), max(restQ, least)
	return sum + restP*math.Log(restP/restQ)
}
