package space

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// vectors stands for a model's answers to Texts: each number is offset, and a random part.
func vectors(seed uint64, width int, offset float32) [][]float32 {
	random := rand.New(rand.NewPCG(seed, 1))
	set := make([][]float32, len(Texts()))
	for i := range set {
		for range width {
			set[i] = append(set[i], offset+float32(random.NormFloat64()))
		}
	}
	return set
}

// mixed is a times scale, and b times share.
func mixed(a [][]float32, scale float32, b [][]float32, share float32) [][]float32 {
	sum := make([][]float32, len(a))
	for i := range a {
		for j := range a[i] {
			sum[i] = append(sum[i], scale*a[i][j]+share*b[i][j])
		}
	}
	return sum
}

func TestOnlyVectorsThatCanBeMixedShareASpace(t *testing.T) {
	model := vectors(1, 384, 0)
	other := vectors(2, 384, 0)
	for name, c := range map[string]struct {
		a, b [][]float32
		want string // empty if they can be mixed
	}{
		"the same":                  {model, model, ""},
		"quantised":                 {model, mixed(model, 1, other, 0.2), ""},
		"another model":             {model, other, "a cosine of"},
		"a relative of the model":   {model, mixed(model, 0.8, other, 0.6), "a cosine of 0.8"},
		"another in the same cone":  {vectors(1, 384, 10), vectors(2, 384, 10), "a cosine of"},
		"the same but for its cone": {vectors(1, 384, 1), model, "a cosine of 0.7"},
		"not normalised":            {model, mixed(model, 5, other, 0), "5 times as long"},
		"fewer dimensions":          {model, vectors(1, 128, 0), "128 numbers, not 384"},
		"a vector short":            {model, model[1:], "7 vectors for 8 texts"},
		"all zero":                  {model, mixed(model, 0, other, 0), "a cosine of 0.00"},
		"not a number":              {model, mixed(model, float32(math.NaN()), other, 0), "a cosine of NaN"},
	} {
		err := Compare(c.a, c.b)
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestOtherVectorsNeedAnotherName(t *testing.T) {
	first := Fingerprint{Name: "notes", Vectors: vectors(1, 16, 0)}
	next := Fingerprint{Name: "notes", Vectors: vectors(2, 16, 0)}
	if err := first.CheckSuccessor(first, "1.0"); err != nil {
		t.Errorf("the same vectors: %v", err)
	}
	if got := fmt.Sprint(first.CheckSuccessor(next, "1.0")); !strings.Contains(got, "version 1.0") || !strings.Contains(got, "[embed]") {
		t.Errorf("other vectors: %s", got)
	}
	next.Name = "notes-2"
	if err := first.CheckSuccessor(next, "1.0"); err != nil {
		t.Errorf("another name: %v", err)
	}
}

func TestAStoredFingerprintKeepsItsMeaning(t *testing.T) {
	const stored = `{"v":1,"name":"notes","vectors":[[0.5,-1]]}`
	got, err := Decode([]byte(stored))
	if err != nil || !reflect.DeepEqual(got, Fingerprint{Name: "notes", Vectors: [][]float32{{0.5, -1}}}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := Decode([]byte(strings.Replace(stored, ":1", ":2", 1))); err == nil {
		t.Error("a later format was read")
	}
	const textsOfFormat1 = "a289382f39f8e124"
	if sum := fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(Texts(), "\n")))); sum != textsOfFormat1 {
		t.Errorf("the texts now hash to %s, so stored fingerprints no longer match: raise the format's version", sum)
	}
}

// FuzzDecode holds that whatever is read survives being written, and can be compared.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"v":1,"name":"a","vectors":[[1,2],[3,4]]}`))
	f.Add([]byte(`{"v":1,"vectors":[[1],[],null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Decode(data)
		if err != nil {
			return
		}
		encoded, err := first.Encode()
		if err != nil {
			t.Fatal(err)
		}
		second, err := Decode(encoded)
		if err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
		if err := Compare(first.Vectors, second.Vectors); err != nil && strings.Contains(err.Error(), "cosine") {
			t.Errorf("it differs from itself: %v", err)
		}
	})
}
