// Package synthetic generates seeded models of the common kinds, each with the answer that it must give.
// The answers come from plain loops in this package, which share no arithmetic with either back end.
package synthetic

import (
	"fmt"
	"io"
	"math"
)

// Revision rises whenever a model's layers or sizes change, since times from two revisions cannot be compared.
const Revision = 1

// Spec names a model.
type Spec struct {
	// Kind is "dense", "depthwise", "encoder" or "language".
	Kind string
	// Format is "fp32", "fp16" or "int8", or for a language model "fp16", "Q8_0", "Q4_K" or "Q4_0".
	Format string
	// Small asks for about a twentieth of the work.
	Small bool
}

// Example is an input to a model, and the right answer to it.
type Example struct {
	// Input is for a model of tensors, and Tokens for a language model.
	Input  []float32
	Tokens []int32
	// Answer is the output tensor, or the logits that follow each of the last two tokens.
	Answer []float32
	// MultiplyAdds is the work of one answer or of one generated token, and PromptMultiplyAdds that of a token of a prompt.
	MultiplyAdds, PromptMultiplyAdds int64
}

// Write generates a model's file. It takes about as long as plain Go needs for the example's work.
func Write(to io.Writer, spec Spec) (Example, error) {
	if spec.Kind == "language" {
		return writeLanguage(to, spec)
	}
	return writeNetwork(to, spec, true)
}

// WriteLoad generates the dense model in fp32 at once, by leaving its answer out.
func WriteLoad(to io.Writer, small bool) (Example, error) {
	return writeNetwork(to, Spec{Kind: "dense", Format: "fp32", Small: small}, false)
}

func (s Spec) unknown() error { return fmt.Errorf("there is no %s model in %s", s.Kind, s.Format) }

// Deviation is the largest difference between an answer and the right one, as a share of the latter's root mean square.
// It is infinite if the answer has the wrong length, or holds what is not a number.
func Deviation(got, want []float32) float64 {
	if len(got) != len(want) {
		return math.Inf(1)
	}
	var largest, squares float64
	for i, w := range want {
		largest = max(largest, math.Abs(float64(got[i])-float64(w)))
		squares += float64(w) * float64(w)
	}
	if math.IsNaN(largest) {
		return math.Inf(1)
	}
	return largest / math.Sqrt(squares/float64(len(want)))
}

// Tolerance is at least twice the Deviation that rounding causes, on a back end that computes in "fp32" or "fp16".
func (s Spec) Tolerance(backend, precision string) float64 {
	isLanguage := s.Kind == "language"
	switch {
	case s.Format == "int8", isLanguage && s.Format != "fp16" && backend == "cpu":
		return 0.35 // each product's input is rounded to 8 bits, and the reference's is not
	case precision == "fp16":
		return 0.04
	case isLanguage:
		return 0.01 // the KV cache is fp16
	}
	return 0.0002
}
