package api

import (
	"bytes"
	"testing"
)

func FuzzUnpack(f *testing.F) {
	f.Add(Pack([][]byte{[]byte("one"), nil, []byte("three")}))
	f.Add([]byte{1, 255, 255, 255, 255, 0})
	f.Fuzz(func(t *testing.T, packed []byte) {
		if contents, err := Unpack(packed); err == nil && !bytes.Equal(Pack(contents), packed) {
			t.Errorf("%q became %q", packed, contents)
		}
	})
}
