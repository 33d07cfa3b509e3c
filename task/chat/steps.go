package chat

import (
	"encoding/binary"
	"errors"
	"time"
	"unsafe"

	"edged/engine"
)

// A batch of steps crosses to a Runner as tensors of bytes, as any model's input does:
// how long a slice of prompt may take, then a header and the tokens of each step.
// A header and the logits of each outcome come back. Both ends are the same binary.

// step asks for the token that follows a whole sequence.
type step struct {
	stepHeader
	tokens []int32
}

type stepHeader struct {
	Slot        int32
	Logits      bool // or else the engine picks the token
	Temperature float32
	Seed        uint64
}

type outcome struct {
	outcomeHeader
	logits []float32
}

type outcomeHeader struct {
	Kept  int32 // tokens that the slot held already
	Held  int32 // and that it holds now; unless that is all of them, there is no prediction yet
	Token int32
}

func packList[T int32 | float32 | byte](list []T) engine.Tensor {
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(list))), len(list)*int(unsafe.Sizeof(T(0))))
	return engine.Tensor{Type: engine.Uint8, Shape: []int{len(data)}, Data: data}
}

func unpackList[T int32 | float32](t engine.Tensor) []T {
	if len(t.Data) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&t.Data[0])), len(t.Data)/4)
}

func pack(header any) engine.Tensor {
	data, _ := binary.Append(nil, binary.NativeEndian, header) // headers have a fixed size
	return packList(data)
}

func unpack[T any](t engine.Tensor) (header T) {
	_, _ = binary.Decode(t.Data, binary.NativeEndian, &header) // pack wrote it
	return header
}

func packSteps(slice time.Duration, steps []step) []engine.Tensor {
	tensors := []engine.Tensor{pack(int64(slice))}
	for _, s := range steps {
		tensors = append(tensors, pack(s.stepHeader), packList(s.tokens))
	}
	return tensors
}

func unpackSteps(tensors []engine.Tensor) (slice time.Duration, steps []step) {
	for i := 1; i+1 < len(tensors); i += 2 {
		steps = append(steps, step{unpack[stepHeader](tensors[i]), unpackList[int32](tensors[i+1])})
	}
	return time.Duration(unpack[int64](tensors[0])), steps
}

func packOutcomes(outcomes []outcome) (tensors []engine.Tensor) {
	for _, o := range outcomes {
		tensors = append(tensors, pack(o.outcomeHeader), packList(o.logits))
	}
	return tensors
}

func unpackOutcomes(tensors []engine.Tensor) (outcomes []outcome) {
	for i := 0; i+1 < len(tensors); i += 2 {
		outcomes = append(outcomes, outcome{unpack[outcomeHeader](tensors[i]), unpackList[float32](tensors[i+1])})
	}
	return outcomes
}

// Score returns the logits that follow tokens in the first slot. run leads to a Runner's Run.
func Score(run func([]engine.Tensor) ([]engine.Tensor, error), tokens []int32) ([]float32, error) {
	for range tokens { // a step reads at least one
		outputs, err := run(packSteps(time.Hour, []step{{stepHeader{Logits: true}, tokens}}))
		if err != nil {
			return nil, err
		}
		if outcomes := unpackOutcomes(outputs); len(outcomes) == 1 && int(outcomes[0].Held) == len(tokens) {
			return outcomes[0].logits, nil
		}
	}
	return nil, errors.New("the model did not read the prompt")
}
