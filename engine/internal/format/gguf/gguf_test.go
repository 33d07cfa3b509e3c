package gguf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/quant"
)

func example(t *testing.T) (*File, []byte) {
	f := &File{
		Metadata: map[string]any{"a": "text", "b": true, "c": int64(-3), "d": int64(7), "e": 0.5,
			"f": []string{"x", ""}, "g": []bool{false}, "h": []int64{-1, 2}, "i": []float64{1.5}},
		Tensors: map[string]*quant.Matrix{
			"one": {Format: quant.Q8_0, Rows: 2, Columns: 32, Data: bytes.Repeat([]byte{1}, 68)},
			"two": {Format: quant.F32, Rows: 1, Columns: 8, Data: bytes.Repeat([]byte{2}, 32)},
		},
	}
	var data bytes.Buffer
	if err := f.Write(&data); err != nil {
		t.Fatal(err)
	}
	return f, data.Bytes()
}

func TestVersions2And3ReadBackWhole(t *testing.T) {
	want, data := example(t)
	for _, data[4] = range []byte{2, 3} {
		if got, err := Parse(data); err != nil || !reflect.DeepEqual(got.Metadata, want.Metadata) || !reflect.DeepEqual(got.Tensors, want.Tensors) {
			t.Errorf("version %d gives %v, %v", data[4], got, err)
		}
	}
}

// llama.cpp refuses a key of another type than it expects.
func TestRewritingKeepsTheTypeOfEachUnchangedValue(t *testing.T) {
	_, data := example(t)
	unsigned, signed := appendInteger(appendString(nil, "d"), typeUint32), appendInteger(appendString(nil, "d"), typeInt32)
	f, err := Parse(bytes.Replace(data, unsigned, signed, 1))
	if err != nil {
		t.Fatal(err)
	}
	f.Metadata["a"] = "changed"
	var again bytes.Buffer
	if err := f.Write(&again); err != nil || !bytes.Contains(again.Bytes(), signed) || !bytes.Contains(again.Bytes(), []byte("changed")) {
		t.Errorf("got %v and %q", err, again.Bytes())
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	_, data := example(t)
	for size := range data {
		if _, err := Parse(data[:size]); err == nil || errors.Is(err, errors.ErrUnsupported) {
			t.Fatalf("the first %d of %d bytes give %v", size, len(data), err)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	_, good := example(t)
	huge, tensor := binary.LittleEndian.AppendUint64(nil, 1<<62), bytes.Index(good, []byte("one"))+len("one")
	for want, edit := range map[string]struct {
		at    int
		bytes []byte
	}{
		"not a GGUF file":      {0, []byte("<htm")},
		"GGUF version 1":       {4, []byte{1}},
		"big-endian":           {4, []byte{0, 0, 0, 3}},
		"tensors, and the lim": {8, huge},
		"keys, and the limit":  {16, huge},
		"bytes of text":        {24, huge},
		`"b" appears twice`:    {32, []byte("b")},
		"unknown type 99":      {33, []byte{99}},
		"has 9 axes":           {tensor, []byte{9}},
		"has an axis of":       {tensor + 12, huge},
		"not whole blocks":     {tensor + 4, []byte{31}},
		"not aligned":          {tensor + 24, []byte{1}},
		"ends before":          {tensor + 24, huge},
	} {
		data := slices.Clone(good)
		copy(data[edit.at:], edit.bytes)
		if _, err := Parse(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
