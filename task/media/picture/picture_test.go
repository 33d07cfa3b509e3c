package picture

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/png"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"edged/internal/testenv"
	"edged/release/manifest"
)

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func sample(t testing.TB, name string) []byte { return read(t, filepath.Join("testdata", name)) }

// want is the answer that scripts/reference_images.py recorded.
func want(t testing.TB, name string) image.Image {
	t.Helper()
	m, err := png.Decode(bytes.NewReader(sample(t, name+".want.png")))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// difference compares levels. Images of different sizes are as far apart as can be.
func difference(got *image.RGBA, want image.Image) (most int, mean float64) {
	if got.Rect != want.Bounds() {
		return 255, 255
	}
	for i, level := range got.Pix {
		c := color.RGBAModel.Convert(want.At(i/4%got.Rect.Dx(), i/got.Stride)).(color.RGBA)
		d := int(level) - int([]byte{c.R, c.G, c.B, c.A}[i%4])
		most, mean = max(most, d, -d), mean+float64(max(d, -d))
	}
	return most, mean / float64(len(got.Pix)/4*3)
}

func TestImagesComeOutAsInPillowAndOpenCV(t *testing.T) {
	for name, tolerance := range map[string]int{
		"420.jpg": 0, "422-restarts.jpg": 0, "444-optimised.jpg": 0, "440.jpg": 0, "grey.jpg": 0, "turned.jpg": 0,
		"progressive.jpg": 0, "cmyk.jpg": 0, "lossy-alpha.webp": 2, "turned.webp": 0,
		"palette.png": 0, "grey16.png": 0, "alpha16.png": 0, "turned-alpha.png": 0,
		"8x6.nv12": 1, "8x6.yuyv": 1,
	} {
		m := Image{Data: sample(t, name)}
		if format, raw := strings.CutPrefix(name, "8x6."); raw {
			m.Format, m.Width, m.Height = strings.ToUpper(format), 8, 6
		}
		got, err := Upright(t.Context(), m)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if most, _ := difference(got, want(t, name)); most > tolerance {
			t.Errorf("%s is off by %d levels", name, most)
		}
	}
	for format, want := range map[string]string{"rgb": "abc\xffdef\xff", "bgr": "cba\xfffed\xff"} {
		if got, err := Upright(t.Context(), Image{Data: []byte("abcdef"), Format: format, Width: 1, Height: 2}); err != nil || string(got.Pix) != want {
			t.Errorf("%s: got %v, %v", format, got, err)
		}
	}
}

// Each file's comment in the archive is the SHA-256 of the RGBA pixels that Pillow reads from it.
func TestEverySamplingGivesPillowsPixels(t *testing.T) {
	archive, err := zip.OpenReader("testdata/samplings.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	for _, entry := range archive.File {
		file, err := fs.ReadFile(archive, entry.Name)
		if err != nil {
			t.Fatal(err)
		}
		got, err := Upright(t.Context(), Image{Data: file})
		if err != nil {
			t.Errorf("%s: %v", entry.Name, err)
			continue
		}
		if fmt.Sprintf("%x", sha256.Sum256(got.Pix)) != entry.Comment {
			t.Errorf("%s has other pixels than in Pillow", entry.Name)
		}
		// A crop reads rows from their middle.
		crop := Framing{Width: 2, Height: 2, Framing: manifest.Framing{Resize: "crop", CropFraction: 0.3, Antialias: true}}
		cropped, err := crop.Frame(t.Context(), Image{Data: file})
		whole := source{width: got.Rect.Dx(), height: got.Rect.Dy(), row: rowsOf(got, nil)}
		if err != nil || !bytes.Equal(cropped.Pix, crop.frame(whole).Pix) {
			t.Errorf("%s has other pixels when cropped: %v", entry.Name, err)
		}
	}
}

func TestMotionJPEGNeedsNoHuffmanTables(t *testing.T) {
	file := bytes.ReplaceAll(sample(t, "420.jpg"), []byte("\xff\xc4"), []byte("\xff\xfe")) // tables become comments
	got, err := Upright(t.Context(), Image{Data: file})
	if err != nil {
		t.Fatal(err)
	}
	if most, _ := difference(got, want(t, "420.jpg")); most > 0 {
		t.Errorf("off by %d levels", most)
	}
}

func TestFramingMatchesTraining(t *testing.T) {
	type how = manifest.Framing
	for name, f := range map[string]Framing{
		"torchvision-bilinear": {Width: 14, Height: 14, Framing: how{Resize: "crop", CropFraction: 0.875, Antialias: true}},
		"torchvision-bicubic":  {Width: 12, Height: 12, Framing: how{Resize: "crop", CropFraction: 1, Filter: "bicubic", Antialias: true}},
		"pillow-bicubic":       {Width: 9, Height: 40, Framing: how{Filter: "bicubic", Antialias: true}},
		"pillow-nearest":       {Width: 11, Height: 10, Framing: how{Filter: "nearest", Antialias: true}},
		"opencv-letterbox":     {Width: 16, Height: 17, Framing: how{Resize: "letterbox", Pad: 114}},
		"opencv-bicubic":       {Width: 50, Height: 9, Framing: how{Filter: "bicubic"}},
		"opencv-area":          {Width: 11, Height: 10, Framing: how{Filter: "area"}},
		"opencv-nearest":       {Width: 11, Height: 10, Framing: how{Filter: "nearest"}},
	} {
		got, err := f.Frame(t.Context(), Image{Data: sample(t, "420.jpg")})
		if err != nil {
			t.Fatal(err)
		}
		tolerance := 0
		if !f.Antialias {
			tolerance = 1
		}
		if most, mean := difference(got.RGBA, want(t, name)); most > tolerance {
			t.Errorf("%s is off by %d levels, %.2f on average", name, most, mean)
		}
	}
}

func TestEveryOrientationIsFramedLikeItsUprightCopy(t *testing.T) {
	upright := want(t, "420.jpg")
	w, h := upright.Bounds().Dx(), upright.Bounds().Dy()
	// Which upright pixel is stored at x, y, by the tag's definition.
	for tag, shown := range map[byte]func(x, y int) (int, int){
		1: func(x, y int) (int, int) { return x, y },
		2: func(x, y int) (int, int) { return w - 1 - x, y },
		3: func(x, y int) (int, int) { return w - 1 - x, h - 1 - y },
		4: func(x, y int) (int, int) { return x, h - 1 - y },
		5: func(x, y int) (int, int) { return y, x },
		6: func(x, y int) (int, int) { return w - 1 - y, x },
		7: func(x, y int) (int, int) { return w - 1 - y, h - 1 - x },
		8: func(x, y int) (int, int) { return y, h - 1 - x },
	} {
		stored := source{width: w, height: h, row: func(x, y int, into []pixel) {
			for i := range into {
				c := upright.At(shown(x+i, y)).(color.RGBA)
				into[i] = rgb(c.R, c.G, c.B)
			}
		}}
		stored.orientation = readOrientation(append([]byte("II*\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00"), tag, 0, 0, 0))
		if tag >= 5 {
			stored.width, stored.height = h, w
		}
		for _, resize := range []string{"crop", "stretch", "letterbox"} {
			f := Framing{Width: 16, Height: 17, Framing: manifest.Framing{Resize: resize, CropFraction: 0.8, Antialias: true}}
			got, want := f.frame(stored), f.frame(source{width: w, height: h, row: rowsOf(upright, nil)})
			if most, _ := difference(got.RGBA, want.RGBA); most > 1 || got.Place != want.Place || got.Original != want.Original {
				t.Errorf("orientation %d, %s: off by %d levels, and placed at %v for %v", tag, resize, most, got.Place, want.Place)
			}
		}
	}
}

func TestEveryProcessorFiltersAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noise := func(count int) []pixel {
		line := make([]pixel, count)
		for i := range line {
			line[i] = rgb(byte(random.Uint32()), byte(random.Uint32()), -byte(random.IntN(2)))
		}
		return line
	}
	for range 300 {
		from, to := 1+random.IntN(60), 1+random.IntN(30)
		all := Framing{Framing: manifest.Framing{Filter: "bicubic", Antialias: true}}.tapsAlong(axis{from, to, 0, to}, false)
		line, got, want := noise(from), make([]pixel, to), make([]pixel, to)
		filterRow(line, 0, all, got)
		if filterRowPortable(line, 0, all, want); !slices.Equal(got, want) {
			t.Fatalf("%d to %d along a row: got %x, want %x", from, to, got, want)
		}
		var rows [][]pixel
		for range all[0].weights {
			rows = append(rows, noise(to))
		}
		blendRows(rows, all[0].weights, got)
		if blendRowsPortable(rows, all[0].weights, want); !slices.Equal(got, want) {
			t.Fatalf("%d to %d down columns: got %x, want %x", from, to, got, want)
		}
	}
}

func TestTheFourEXIFPhotographsComeOutUpright(t *testing.T) {
	var first *image.RGBA
	for _, tag := range []string{"1", "3", "6", "7"} {
		got, err := Upright(t.Context(), Image{Data: read(t, testenv.Shared(t, "images/exif-orientation-"+tag+".jpg"))})
		if err != nil {
			t.Fatal(err)
		}
		if first == nil {
			first = got
		}
		// Each shows its own number, and was compressed on its own.
		if _, mean := difference(got, first); mean > 12 || got.Rect.Dx() < got.Rect.Dy() {
			t.Errorf("orientation %s is %v, and %.1f levels from the upright one", tag, got.Rect, mean)
		}
	}
}

func TestBadImagesAreRefusedBeforeMemoryIsTaken(t *testing.T) {
	pngOf := func(width, height uint32) []byte {
		file := sample(t, "palette.png")
		binary.BigEndian.PutUint32(file[16:], width)
		binary.BigEndian.PutUint32(file[20:], height)
		binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
		return file
	}
	patch := func(name, after string, skip int, with string) []byte {
		file := sample(t, name)
		copy(file[bytes.Index(file, []byte(after))+skip:], with)
		return file
	}
	whole, progressive := sample(t, "420.jpg"), sample(t, "progressive.jpg")
	lastScan := progressive[bytes.LastIndex(progressive, []byte("\xff\xda")) : len(progressive)-2]
	for name, c := range map[string]struct {
		Image
		want error
		text string
	}{
		"empty":                 {Image{}, ErrUnreadable, "no JPEG, PNG or WebP"},
		"a path":                {Image{Data: []byte("cat.jpg")}, ErrUnreadable, "--data-binary"},
		"cut PNG":               {Image{Data: sample(t, "palette.png")[:200]}, ErrUnreadable, "whole"},
		"cut JPEG":              {Image{Data: whole[:len(whole)-20]}, ErrUnreadable, "ends early"},
		"hollow JPEG":           {Image{Data: patch("420.jpg", "\xff\xc0", 5, "\x10\x00\x10\x00")}, ErrUnreadable, "ends early"},
		"endless JPEG":          {Image{Data: slices.Concat(progressive[:len(progressive)-2], bytes.Repeat(lastScan, 99))}, ErrUnreadable, "scans"},
		"arithmetic JPEG":       {Image{Data: patch("420.jpg", "\xff\xc0", 1, "\xc9")}, ErrUnreadable, "arithmetic-coded"},
		"12-bit JPEG":           {Image{Data: patch("420.jpg", "\xff\xc0", 4, "\x0c")}, ErrUnreadable, "12 bits"},
		"unsampled JPEG":        {Image{Data: patch("420.jpg", "\xff\xc0", 11, "\x05")}, ErrUnreadable, "malformed"},
		"vast PNG":              {Image{Data: pngOf(8000, 8000)}, ErrTooLarge, "8000×8000"},
		"long PNG":              {Image{Data: pngOf(1, 20_000)}, ErrTooLarge, "on a side"},
		"vast JPEG":             {Image{Data: patch("420.jpg", "\xff\xc0", 5, "\xff\xff\xff\xff")}, ErrTooLarge, "65535×65535"},
		"vast progressive JPEG": {Image{Data: patch("progressive.jpg", "\xff\xc2", 5, "\x20\x00\x20\x00")}, ErrTooLarge, "8192×8192"},
		"vast WebP":             {Image{Data: patch("turned.webp", "VP8X", 12, "\xff\x3f\x00\xff\x3f\x00")}, ErrTooLarge, "16384×16384"},
		"vast in a small WebP":  {Image{Data: patch("turned.webp", "VP8L", 9, "\xff\xff\xff\x0f")}, ErrUnreadable, "webp"},
		"vast frame":            {Image{Data: nil, Format: "rgb", Width: 1 << 40, Height: 1 << 40}, ErrTooLarge, "scale it"},
		"short frame":           {Image{Data: make([]byte, 5), Format: "nv12", Width: 2, Height: 2}, ErrUnreadable, "takes 6 bytes, but the frame has 5"},
		"odd frame":             {Image{Data: make([]byte, 6), Format: "yuyv", Width: 3, Height: 1}, ErrUnreadable, "even size"},
		"unknown frame":         {Image{Data: nil, Format: "i420", Width: 2, Height: 2}, ErrUnreadable, "rgb, bgr, nv12 or yuyv"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		var held heldPixels
		c.Admitter = &held
		_, err := Upright(t.Context(), c.Image)
		runtime.ReadMemStats(&after)
		if held != 0 {
			t.Errorf("%s: a refused image kept its share of memory", name)
		}
		if taken := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.text) || taken > 1<<20 {
			t.Errorf("%s: got %v after taking %d bytes, want %v and %q", name, err, taken, c.want, c.text)
		}
	}
}

type heldPixels int

func (h *heldPixels) AdmitPixels(_ context.Context, pixels int) (func(), error) {
	*h += heldPixels(pixels)
	return func() { *h -= heldPixels(pixels) }, nil
}

// frameEveryWay checks that no size of image or frame upsets the arithmetic.
func frameEveryWay(t *testing.T, s source, choice uint16) {
	f := Framing{Width: 1 + int(choice&15), Height: 1 + int(choice>>4&15), Framing: manifest.Framing{
		Resize:       []string{"crop", "stretch", "letterbox", "fit"}[choice>>8&3],
		Filter:       []string{"bilinear", "bicubic", "area", "nearest", "lanczos", "hamming", "box"}[choice%7],
		CropRounding: []string{"even", "down"}[choice>>10&1],
		PadAt:        []string{"around", "right-bottom"}[choice>>11&1],
		Antialias:    choice>>12&1 == 0,
		CropFraction: 2 - float64(choice>>13)/4,
		Fit:          manifest.Fit{ShortestSide: 8, LongestSide: 20, SideMultiple: 1 + int(choice%8)},
	}}
	f.Open = f.Resize == "fit" && f.Antialias
	for i, alpha := range f.frame(s).Pix {
		if i%4 == 3 && alpha != 255 {
			t.Fatalf("%+v left pixel %d of %d×%d unset", f, i/4, s.width, s.height)
		}
	}
}

func FuzzFile(f *testing.F) {
	names, _ := filepath.Glob("testdata/*")
	for i, name := range names {
		if !strings.Contains(name, ".want.") && !strings.HasSuffix(name, ".zip") {
			f.Add(read(f, name), uint16(i*2749))
		}
	}
	f.Add(bytes.Replace(sample(f, "420.jpg"), []byte("\x01\x22\x00\x02\x11"), []byte("\x01\x31\x00\x02\x21"), 1), uint16(1))
	f.Fuzz(func(t *testing.T, file []byte, choice uint16) {
		s, err := decode(t.Context(), file, func(width, height int) error {
			if width*height > 1<<16 {
				return ErrTooLarge
			}
			return checkSize(width, height)
		})
		if err == nil {
			frameEveryWay(t, s, choice)
		}
	})
}

func FuzzRawFrame(f *testing.F) {
	for i, format := range []string{"rgb", "bgr", "nv12", "yuyv"} {
		f.Add(format, uint8(2), uint8(200), uint8([]int{6, 6, 3, 4}[i]), uint16(i*9241))
	}
	f.Fuzz(func(t *testing.T, format string, width, height, halfBytes uint8, choice uint16) {
		w, h := int(width), int(height)
		if s, err := (Image{Data: make([]byte, w*h*int(halfBytes%8)/2), Format: format, Width: w, Height: h}).rawFrame(); err == nil {
			frameEveryWay(t, s, choice)
		}
	})
}
