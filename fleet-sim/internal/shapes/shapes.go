// Package shapes is the demo's release, two classifiers that train.py made, and pictures to test them on.
package shapes

import (
	"bytes"
	"embed"
	"image"
	"image/png"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
)

// As in release/model.toml.
const (
	Model        = "shapes"
	Version      = "1.0.0"
	Large, Small = "large", "small"
)

// side is twice the models' input, so the device has to resize.
const side = 64

//go:embed release
var files embed.FS

// WriteRelease copies the release into dir.
func WriteRelease(dir string) error {
	release, err := fs.Sub(files, "release")
	if err != nil {
		return err
	}
	return os.CopyFS(dir, release)
}

// Each shape has radius 1, as in train.py.
var kinds = []struct {
	label    string
	contains func(x, y float64) bool
}{
	{"circle", func(x, y float64) bool { return math.Hypot(x, y) < 0.9 }},
	{"square", func(x, y float64) bool { return max(x, -x, y, -y) < 0.75 }},
	{"triangle", func(x, y float64) bool { return y > -0.5 && y+math.Sqrt(3)*math.Abs(x) < 1 }},
	{"cross", func(x, y float64) bool { return min(math.Abs(x), math.Abs(y)) < 0.3 && max(x, -x, y, -y) < 1 }},
	{"ring", func(x, y float64) bool { return math.Hypot(x, y) > 0.55 && math.Hypot(x, y) < 1 }},
	{"crescent", func(x, y float64) bool { return math.Hypot(x, y) < 1 && math.Hypot(x-0.5, y) > 0.8 }},
}

// Draw returns a noisy PNG of one shape, of any size, place, angle and colour, and its label.
func Draw(rng *rand.Rand) (file []byte, label string) {
	uniform := func(low, high float64) float64 { return low + (high-low)*rng.Float64() }
	kind := kinds[rng.IntN(len(kinds))]
	radius, centreX, centreY := uniform(0.4, 0.75), uniform(-0.25, 0.25), uniform(-0.25, 0.25)
	sin, cos := math.Sincos(uniform(0, 2*math.Pi))
	ink := []float64{uniform(0.5, 1), uniform(0.5, 1), uniform(0.5, 1)}
	ground := []float64{uniform(0, 0.45), uniform(0, 0.45), uniform(0, 0.45)}
	noise := uniform(0, 0.15)

	picture := image.NewRGBA(image.Rect(0, 0, side, side))
	for p := range side * side {
		x := ((float64(p%side)+0.5)*2/side - 1 - centreX) / radius
		y := ((float64(p/side)+0.5)*2/side - 1 - centreY) / radius
		colour := ground
		if kind.contains(x*cos+y*sin, y*cos-x*sin) {
			colour = ink
		}
		for c, level := range colour {
			picture.Pix[4*p+c] = byte(255 * min(max(level+noise*rng.NormFloat64(), 0), 1))
		}
		picture.Pix[4*p+3] = 255
	}
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, picture) // writing to memory cannot fail
	return encoded.Bytes(), kind.label
}
