package blob

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func split(t testing.TB, data []byte) (List, []Chunk) {
	var list bytes.Buffer
	size, err := Split(bytes.NewReader(data), &list)
	if err != nil || size != int64(len(data)) || int64(list.Len()) > MaxListBytes(size) {
		t.Fatalf("split %d bytes into a list of %d for %d: %v", len(data), list.Len(), size, err)
	}
	chunks, err := List(list.Bytes()).Chunks(size)
	if err != nil {
		t.Fatal(err)
	}
	return list.Bytes(), chunks
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestInsertionChangesOnlyNearbyChunks(t *testing.T) {
	data := noise(4 << 20)
	_, before := split(t, data)
	_, after := split(t, slices.Insert(data, 1<<20, 1, 2, 3))
	var fresh int64
	for _, chunk := range after {
		if !slices.ContainsFunc(before, func(c Chunk) bool { return c.Hash == chunk.Hash }) {
			fresh += chunk.Size
		}
	}
	if fresh == 0 || fresh > 3*MaxChunk {
		t.Errorf("three inserted bytes changed %d", fresh)
	}
}

func TestEachKindOfContentGetsItsShortestForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	weights := []byte{7} // chunks start anywhere in a float
	for range 10_000 {
		weights = binary.LittleEndian.AppendUint32(weights, math.Float32bits(float32(random.NormFloat64()/50)))
	}
	for _, c := range []struct {
		content  []byte
		encoding byte
		most     int
	}{
		{nil, plain, 1}, {noise(MaxChunk), plain, MaxChunk + Overhead}, {make([]byte, 1<<16), plain, 1<<16 + Overhead},
		{bytes.Repeat(noise(999), 50), squeezed, 1500}, {weights, planar, len(weights) * 86 / 100},
	} {
		stored := Encode(c.content)
		if got, err := Sum(c.content).Decode(stored); err != nil || !bytes.Equal(got, c.content) || stored[0] != c.encoding || len(stored) > c.most {
			t.Errorf("%d bytes became %d in encoding %d: %v", len(c.content), len(stored), stored[0], err)
		}
	}
}

func TestABlobCannotExpandPastItsStatedSize(t *testing.T) {
	content := make([]byte, 8<<20)
	if _, err := Sum(content).Decode(encoder().EncodeAll(content, []byte{squeezed, 0xff, 0xff})); !errors.Is(err, ErrMismatch) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(make([]byte, 999)))
	f.Add([]byte{planar, 0, 5})
	f.Fuzz(func(t *testing.T, data []byte) {
		if content, err := expand(data); err == nil && len(content) > max(len(data), math.MaxUint16) {
			t.Errorf("expanded to %d bytes", len(content))
		}
		if got, err := Sum(data).Decode(Encode(data)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("did not survive encoding: %v", err)
		}
	})
}

func FuzzReadList(f *testing.F) {
	list, _ := split(f, make([]byte, 100_000))
	f.Add([]byte(list), int64(100_000))
	f.Add([]byte{}, int64(0))
	f.Fuzz(func(t *testing.T, content []byte, size int64) {
		for chunk, err := range ReadList(bytes.NewReader(content), size) {
			if err == nil && (chunk.Size > MaxChunk || chunk.Offset+chunk.Size > size) {
				t.Errorf("%+v is outside a file of %d bytes", chunk, size)
			}
		}
	})
}
