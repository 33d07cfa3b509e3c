package optimize

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"edged/engine"
	"edged/internal/npy"
	"edged/release/check"
)

func isNpy(file string) bool { return strings.EqualFold(filepath.Ext(file), ".npy") }

// readTensors reads one sample, or a stack of them. A model with several inputs has a folder for each sample, with a file named after each input.
func readTensors(file string, ports []engine.Port) (samples []sample, err error) {
	if !isNpy(file) {
		return nil, errors.New("not a .npy file")
	}
	if len(ports) > 1 {
		switch at := slices.IndexFunc(ports, func(p engine.Port) bool { return p.Name+".npy" == filepath.Base(file) }); {
		case at < 0:
			return nil, fmt.Errorf("the model has several inputs, so give each sample a folder with a file for each, such as %s.npy", ports[0].Name)
		case at > 0:
			return nil, nil // it is read with the first
		}
	}
	for i, port := range ports {
		if i > 0 {
			file = filepath.Join(filepath.Dir(file), filepath.Base(port.Name)+".npy")
		}
		stack, err := readStack(file, port)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			samples = make([]sample, len(stack))
		} else if len(stack) != len(samples) {
			return nil, fmt.Errorf("%s holds %d samples, but the first input's file holds %d", filepath.Base(file), len(stack), len(samples))
		}
		for at, t := range stack {
			samples[at].tensors = append(samples[at].tensors, t)
		}
	}
	for at, s := range samples {
		samples[at].digest = digestOf(s.tensors)
	}
	return samples, nil
}

func digestOf(tensors []engine.Tensor) [sha256.Size]byte {
	hash := sha256.New()
	for _, t := range tensors {
		hash.Write(t.Data)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// readStack allows for a missing batch axis, a batch of any size, and NumPy's habit of float64.
func readStack(file string, port engine.Port) (stack []engine.Tensor, err error) {
	a, err := npy.ReadFile(file)
	if err != nil {
		return nil, err
	}
	t := engine.Tensor{Type: engine.DataType(a.Type), Shape: a.Shape, Data: a.Data}
	if t.Type == engine.Float64 && port.Type == engine.Float32 {
		t.Type, t.Data = engine.Float32, nil
		for _, x := range check.Numbers(engine.Tensor{Type: engine.Float64, Data: a.Data}) {
			t.Data = binary.LittleEndian.AppendUint32(t.Data, math.Float32bits(float32(x)))
		}
	}
	count := 1
	switch batched := len(port.Shape) > 0 && port.Shape[0] <= 1; {
	case batched && len(t.Shape) == len(port.Shape)-1:
		t.Shape = append([]int{1}, t.Shape...)
	case len(t.Shape) == len(port.Shape)+1:
		count, t.Shape = t.Shape[0], t.Shape[1:]
	case batched && len(t.Shape) == len(port.Shape) && len(t.Shape) > 1:
		count, t.Shape = t.Shape[0], append([]int{1}, t.Shape[1:]...)
	}
	if len(t.Data) == 0 || t.Type != port.Type || !slices.EqualFunc(t.Shape, port.Shape, func(size, declared int) bool { return size == declared || declared < 0 }) {
		return nil, fmt.Errorf("it is %s%v, but the input %q takes %s%v", a.Type, a.Shape, port.Name, port.Type, port.Shape)
	}
	for data := range slices.Chunk(t.Data, len(t.Data)/count) {
		stack = append(stack, engine.Tensor{Type: t.Type, Shape: t.Shape, Data: slices.Clone(data)}) // so that one sample does not hold the whole stack
	}
	return stack, nil
}
