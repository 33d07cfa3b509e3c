package selftest

import (
	"cmp"
	"fmt"

	"edged/engine"
	"edged/internal/format"
	"edged/release/manifest"
	"edged/task/chat"
)

// promptTokens fit the least context that a release may ask for.
const (
	promptTokens = 15
	leastContext = 16
)

// makeForLanguage records the logits after a prompt. What an int8 cache makes of them stands in for a nudge.
func makeForLanguage(file string) ([]byte, error) {
	var t test
	for _, cache := range []string{manifest.CacheFP16, manifest.CacheInt8} {
		if err := t.recordLogits(file, cache); err != nil {
			return nil, err
		}
	}
	return format.Marshal(version, t)
}

func (t *test) recordLogits(file, cache string) error {
	model, err := chat.Open(file, engine.Options{Backend: "cpu"}, manifest.Chat{Context: leastContext, Slots: 1, Cache: cache})
	if err != nil {
		return err
	}
	defer model.Close()
	if t.Prompt == nil {
		if t.Prompt, err = ownWords(file, model.LanguageModel); err != nil {
			return err
		}
	}
	outputs, err := logitsAfter(t.Prompt, model.Advance)
	for i, out := range outputs {
		if i < len(t.Outputs) {
			t.Outputs[i].allowFor(out, true)
		} else {
			t.Outputs = append(t.Outputs, expected{Name: []string{"prefill", "decode"}[i], Type: out.Type, Shape: out.Shape, Samples: sample(out, totalSamples/len(outputs))})
		}
	}
	return err
}

// ownWords has the model write the prompt, since rounding moves its logits far more after text that it finds strange.
func ownWords(file string, model *engine.LanguageModel) ([]int32, error) {
	keys, err := engine.ReadMetadata(file)
	if err != nil {
		return nil, err
	}
	first, _ := keys["tokenizer.ggml.bos_token_id"].(int64)
	prompt := []int32{int32(first)}
	defer model.Truncate(0, 0)
	for len(prompt) < promptTokens {
		next, err := model.Step([]engine.Feed{{Tokens: prompt[len(prompt)-1:], Temperature: 0.7, Seed: 1}})
		if err != nil {
			return nil, err
		}
		prompt = append(prompt, next[0].Token)
	}
	return prompt, nil
}

// logitsAfter reads all but the last token at once and then that one alone, since the two use different kernels.
func logitsAfter(prompt []int32, advance chat.Advance) (outputs []engine.Tensor, _ error) {
	for _, tokens := range [][]int32{prompt[:len(prompt)-1], prompt} {
		logits, err := chat.Score(advance, tokens)
		if err != nil || len(logits) == 0 {
			return nil, cmp.Or(err, fmt.Errorf("%w: the model gave no logits", ErrWrong))
		}
		// An offset that all logits share means nothing, and would hide errors in a relative measure.
		var mean float64
		for _, v := range logits {
			mean += float64(v) / float64(len(logits))
		}
		out := engine.Tensor{Type: engine.Float32, Shape: []int{len(logits)}}
		for _, v := range logits {
			out.Data = appendElement(out.Data, out.Type, v-float32(mean))
		}
		outputs = append(outputs, out)
	}
	return outputs, nil
}
