package jpeg

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"math/rand/v2"
	"testing"
)

func TestEveryProcessorTransformsAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 2000 {
		var block [64]int32
		for range 1 + round%64 {
			block[random.IntN(64)] = int32(random.Uint32()) >> (round % 32)
		}
		same, got, want := block, make([]byte, 88), make([]byte, 88)
		inverse(&block, got, 11)
		inversePortable(&same, want, 11)
		if !bytes.Equal(got, want) || block != [64]int32{} {
			t.Fatalf("round %d: got %v, want %v", round, got, want)
		}
	}
}

// FuzzAgainstImageJPEG encodes any samples at any size and quality. Package picture fuzzes whole files.
func FuzzAgainstImageJPEG(f *testing.F) {
	f.Add([]byte("\x00\xff\x80 some pixels"), uint8(16), uint8(33), uint8(100))
	f.Add([]byte{7}, uint8(0), uint8(0), uint8(1))
	f.Fuzz(func(t *testing.T, samples []byte, width, height, quality uint8) {
		source := image.NewRGBA(image.Rect(0, 0, 1+int(width%64), 1+int(height%64)))
		copy(source.Pix, bytes.Repeat(samples, 1+len(source.Pix)/(1+len(samples))))
		var file bytes.Buffer
		if err := jpeg.Encode(&file, source, &jpeg.Options{Quality: int(quality)}); err != nil {
			t.Fatal(err)
		}
		decoded, err := Decode(file.Bytes(), func(int, int) error { return nil })
		want, _ := jpeg.Decode(&file)
		if err != nil || image.Pt(decoded.Width, decoded.Height) != want.Bounds().Size() {
			t.Fatalf("got %v", err)
		}
		got := func(x, y int) color.YCbCr {
			at := func(p Plane, x, y int) byte { return p.samples[y*p.stride+x] }
			return color.YCbCr{Y: at(decoded.Planes[0], x, y), Cb: at(decoded.Planes[1], x/2, y/2), Cr: at(decoded.Planes[2], x/2, y/2)}
		}
		apart := func(a, b byte) bool { return max(a, b)-min(a, b) > 2 }
		for i := range len(source.Pix) / 4 {
			x, y := i%source.Rect.Dx(), i/source.Rect.Dx()
			if a, b := got(x, y), want.(*image.YCbCr).YCbCrAt(x, y); apart(a.Y, b.Y) || apart(a.Cb, b.Cb) || apart(a.Cr, b.Cr) {
				t.Fatalf("at %d, %d: got %v, want %v", x, y, a, b)
			}
		}
	})
}
