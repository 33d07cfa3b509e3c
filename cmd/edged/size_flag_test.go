package main

import "testing"

func TestSizeFlag(t *testing.T) {
	const refused = 0
	for text, want := range map[string]sizeFlag{
		"1G": 1 << 30, "512 m": 512 << 20, "1GiB": 1 << 30, "2Gi": 2 << 30, "1.5GB": 1.5e9,
		"512": refused, "1,5G": refused, "0MiB": refused, "2PiB": refused,
	} {
		var got sizeFlag
		err := got.Set(text)
		if got != want || (err != nil) != (want == refused) {
			t.Errorf("%q is read as %d, %v; want %d", text, got, err, want)
		}
	}
}
