package synthetic

import (
	"math"
	"slices"

	"edged/engine"
	"edged/engine/internal/tensor"
)

// LanguageContext is how many tokens Open makes room for.
const LanguageContext = 128

// Model is a generated model that the engine has loaded.
type Model interface {
	// Check answers the example, and returns the answer's Deviation.
	Check() (float64, error)
	// Answer does the work that Example.MultiplyAdds counts.
	Answer() error

	Backend() string
	Device() string
	Precision() string
	Memory() (host, gpu int64)
	Close()
}

// Open loads the file that Write made with example. That of a language model gives a *Language.
func Open(path string, example Example, options engine.Options) (Model, error) {
	if example.Tokens != nil {
		m, err := engine.OpenLanguage(path, engine.LanguageOptions{Options: options, Context: LanguageContext})
		if err != nil {
			return nil, err
		}
		return &Language{LanguageModel: m, example: example}, nil
	}
	m, err := engine.Open(path, options)
	if err != nil {
		return nil, err
	}
	input := engine.Tensor{Type: engine.Float32, Shape: m.Inputs()[0].Shape, Data: tensor.AsBytes(example.Input)}
	return &network{Model: m, inputs: []engine.Tensor{input}, answer: example.Answer}, nil
}

type network struct {
	*engine.Model
	inputs []engine.Tensor
	answer []float32
}

func (n *network) Check() (float64, error) {
	outputs, err := n.Run(n.inputs)
	if err != nil {
		return 0, err
	}
	return Deviation(tensor.View[float32](outputs[0].Data), n.answer), nil
}

func (n *network) Answer() error {
	_, err := n.Run(n.inputs)
	return err
}

// Language is a generated language model.
type Language struct {
	*engine.LanguageModel
	example Example
	next    int32
}

// PromptTokens is the length of what Prompt reads.
const PromptTokens = exampleTokens - 1

// Check reads the prompt and then one token, twice: for the logits, and for the token that the back end itself picks.
func (l *Language) Check() (deviation float64, err error) {
	for _, logits := range []int{1, 0} {
		l.Truncate(0, 0)
		for i, tokens := range slices.Collect(slices.Chunk(l.example.Tokens, PromptTokens)) {
			got, err := l.feed(tokens, logits)
			if err != nil {
				return 0, err
			}
			want := l.example.Answer[i*l.Vocabulary():][:l.Vocabulary()]
			if logits == 0 {
				deviation = max(deviation, pickDeviation(int(l.next), want))
			} else {
				deviation = max(deviation, Deviation(got, want))
			}
		}
	}
	return deviation, nil
}

// pickDeviation is the least Deviation of logits that would have made token the likeliest.
func pickDeviation(token int, want []float32) float64 {
	if token < 0 || token >= len(want) {
		return math.Inf(1)
	}
	raised := slices.Clone(want)
	raised[token] = (want[token] + slices.Max(want)) / 2
	return Deviation(raised, want)
}

// Prompt reads the example's prompt from the start.
func (l *Language) Prompt() error {
	l.Truncate(0, 0)
	// Asking for logits keeps the engine from starting on the next token.
	_, err := l.feed(l.example.Tokens[:PromptTokens], 1)
	return err
}

// Answer generates a token.
func (l *Language) Answer() error {
	if l.Length(0) == l.Context() {
		l.Truncate(0, PromptTokens)
	}
	_, err := l.feed([]int32{l.next}, 0)
	return err
}

func (l *Language) feed(tokens []int32, logits int) ([]float32, error) {
	predictions, err := l.Step([]engine.Feed{{Tokens: tokens, Logits: logits}})
	if err != nil {
		return nil, err
	}
	l.next = predictions[0].Token
	return predictions[0].Logits, nil
}
