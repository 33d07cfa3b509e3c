package npy

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// NumPy wrote each of these from arange(24).reshape(2, 3, 4) as int16.
func TestEveryWayNumPyStoresOneArray(t *testing.T) {
	want := Array{Type: "int16", Shape: []int{2, 3, 4}}
	for i := range uint16(24) {
		want.Data = binary.LittleEndian.AppendUint16(want.Data, i)
	}
	for _, name := range []string{"plain", "big-endian", "fortran", "version2"} {
		if got, err := ReadFile(filepath.Join("testdata", name+".npy")); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func encode(t testing.TB, a Array) []byte {
	var file bytes.Buffer
	if err := write(&file, a); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestBadFilesSayWhatToDo(t *testing.T) {
	good := encode(t, Array{"float32", []int{2}, make([]byte, 8)})
	for want, file := range map[string][]byte{
		"not savez":         []byte("PK\x03\x04 an archive"),
		"inside its header": good[:20],
		"7 of its 8 bytes":  good[:len(good)-1],
		"astype":            bytes.Replace(good, []byte("<f4"), []byte("<U4"), 1),
		"beyond the limit":  encode(t, Array{"float32", []int{1 << 40, 1 << 40}, nil}),
		"not a list":        encode(t, Array{"float32", []int{-1}, nil}),
	} {
		if _, err := read(bytes.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encode(f, Array{"float64", []int{}, make([]byte, 8)}))
	f.Add(encode(f, Array{"bool", []int{3, 0}, nil}))
	f.Add(bytes.Replace(encode(f, Array{"uint8", []int{2, 2}, []byte{1, 2, 3, 4}}), []byte("False"), []byte("True "), 1))
	f.Fuzz(func(t *testing.T, file []byte) {
		a, err := read(bytes.NewReader(file))
		if err != nil {
			return
		}
		if again, err := read(bytes.NewReader(encode(t, a))); err != nil || !reflect.DeepEqual(again, a) {
			t.Errorf("%v came back as %v, %v", a, again, err)
		}
	})
}
