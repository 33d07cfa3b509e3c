package api

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"edged/engine"
)

func TestEveryTypeAtItsEdges(t *testing.T) {
	for element, c := range map[engine.DataType]struct{ edges, beyond string }{
		engine.Bool:    {"[true,false]", "2"},
		engine.Int8:    {"[-128,127]", "128"},
		engine.Int16:   {"[-32768,32767]", "1.5"},
		engine.Int32:   {"[-2147483648,2147483647]", "2147483648"},
		engine.Int64:   {"[-9223372036854775808,9223372036854775807]", "9223372036854775808"},
		engine.Uint8:   {"[0,255]", "-1"},
		engine.Uint16:  {"[0,65535]", "65536"},
		engine.Uint32:  {"[0,4294967295]", `"1"`},
		engine.Uint64:  {"[0,18446744073709551615]", "true"},
		engine.Float16: {"[-0.5,65504]", "70000"},
		engine.Float32: {"[1e-45,3.4028235e+38]", "4e38"},
		engine.Float64: {"[5e-324,0.1]", "1e309"},
	} {
		data, err := parseElements([]byte(c.edges), element, []int{2})
		if got, _ := formatElements(engine.Tensor{Type: element, Data: data}); err != nil || string(got) != c.edges {
			t.Errorf("%s: %s became %s, %v", element, c.edges, got, err)
		}
		if _, err := parseElements([]byte("["+c.beyond+"]"), element, []int{1}); err == nil {
			t.Errorf("%s accepted %s", element, c.beyond)
		}
	}
}

func TestFloatsSurviveJSONBitForBit(t *testing.T) {
	data := make([]byte, 1<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for i := 1; i < len(data); i += 2 {
		data[i] &^= 0x40 // clears a bit of every exponent, so all are finite
	}
	for _, element := range []engine.DataType{engine.Float16, engine.Float32, engine.Float64} {
		list, _ := formatElements(engine.Tensor{Type: element, Data: data})
		if got, err := parseElements(list, element, []int{len(data) / element.Size()}); !bytes.Equal(got, data) {
			t.Errorf("%s changed, or %v", element, err)
		}
	}
}

func FuzzDecodeInfer(f *testing.F) {
	f.Add([]byte(exampleRequest), "")
	f.Add([]byte(input("[2, 0, 1]", `"data": [[], []]`)), "")
	f.Add([]byte(input("[1]", `"data": ["]", {"a": [1]}]`)), "")
	f.Add([]byte(input("[]", `"parameters": {"binary_data_size": 4}`)+"abcd"), "99")
	f.Fuzz(func(t *testing.T, body []byte, jsonSize string) {
		_, inputs, _ := decodeInfer(body, jsonSize)
		for _, in := range inputs {
			size := in.Type.Size()
			for _, n := range in.Shape {
				size *= n
			}
			if len(in.Data) != size {
				t.Errorf("accepted %d bytes as %s %v", len(in.Data), in.Type, in.Shape)
			}
		}
	})
}

func formatElements(t engine.Tensor) ([]byte, error) {
	list := bytes.NewBufferString("[")
	err := writeElements(list, t)
	return append(list.Bytes(), ']'), err
}
