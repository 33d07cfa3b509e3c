package blob

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func split(t testing.TB, data []byte) List {
	list, size, err := Split(bytes.NewReader(data))
	if err != nil || size != int64(len(data)) || int64(len(list)) > MaxListBytes(size) {
		t.Fatalf("split %d bytes into a list of %d for %d: %v", len(data), len(list), size, err)
	}
	return list
}

func TestInsertionChangesOnlyNearbyChunks(t *testing.T) {
	data := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	known := map[Hash]bool{}
	for chunk := range split(t, data).Chunks() {
		known[chunk.Hash] = true
	}
	var fresh int64
	for chunk := range split(t, slices.Insert(data, 1<<20, 1, 2, 3)).Chunks() {
		if !known[chunk.Hash] {
			fresh += chunk.Size
		}
	}
	if fresh == 0 || fresh > 3*maxChunk {
		t.Errorf("three inserted bytes changed %d", fresh)
	}
}

func FuzzParseList(f *testing.F) {
	f.Add([]byte(split(f, make([]byte, 100_000))), int64(100_000))
	f.Add([]byte{}, int64(0))
	f.Fuzz(func(t *testing.T, content []byte, size int64) {
		list, err := ParseList(content, size)
		if err != nil {
			return
		}
		for chunk := range list.Chunks() {
			if chunk.Size > maxChunk || chunk.Offset+chunk.Size > size {
				t.Errorf("%+v is outside a file of %d bytes", chunk, size)
			}
		}
	})
}
