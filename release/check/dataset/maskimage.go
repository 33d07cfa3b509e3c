package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edged/internal/plaintext"
	"edged/task"
	"edged/task/media/mask"
	"edged/task/media/picture"
)

// maskFolders are the twins of a folder of images that hold a PNG for each, with a class in every pixel.
var maskFolders = []string{"segmentationclass", "masks", "annotations", "labels"}

const (
	maskEnding = "_mask.png" // Roboflow's
	// voidValue marks pixels that are of no class, such as the borders in Pascal VOC's masks.
	voidValue     = 255
	maxMaskValues = 1024
)

// IsMaskImage goes by the name, and by the folders that data sets keep their masks in.
func IsMaskImage(file string) bool {
	folders := strings.Split(strings.ToLower(path.Dir(file)), "/")
	inMaskFolder := slices.ContainsFunc(folders, func(folder string) bool {
		return folder == "segmentationobject" || slices.Contains(maskFolders, folder)
	})
	return hasExtension(file, ".png") && inMaskFolder || strings.HasSuffix(strings.ToLower(file), maskEnding)
}

// legend names a mask's pixels, by value or by colour. Either map may be empty.
type legend struct {
	byValue  map[int]string
	byColour map[color.NRGBA]string
}

func readMaskImages(r *reading) (string, error) {
	files := r.companions([]string{maskEnding, ".png"}, maskFolders)
	var read []string
	legends := map[string]*legend{}
	for _, image := range r.images {
		file := files[image]
		if file == "" || r.Labels == "" && !IsMaskImage(filepath.ToSlash(file)) {
			continue
		}
		folder := filepath.Dir(file)
		if legends[folder] == nil {
			legends[folder] = &legend{byValue: map[int]string{}, byColour: map[color.NRGBA]string{}}
			if err := legends[folder].find(folder); err != nil {
				return "", err
			}
		}
		data, err := plaintext.ReadFile(file, MaxImageBytes)
		if err != nil {
			return "", err
		}
		if err := legends[folder].parseMask(r.sample(image), data); err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
		read = append(read, file)
	}
	if read == nil {
		return "", nil
	}
	r.settleWhite()
	r.numbered = !r.hasNames()
	return r.describe("PNG masks", read), nil
}

// settleWhite takes masks that are only black and white to show one class, and otherwise white to be of none.
func (r *reading) settleWhite() {
	var white []*Object
	isBinary := true
	for _, s := range r.samples {
		for i, o := range s.objects {
			if o.Name == strconv.Itoa(voidValue) {
				white = append(white, &s.objects[i])
			} else if o.Name != "0" {
				isBinary = false
			}
		}
	}
	for _, o := range white {
		if isBinary {
			o.Name = "1"
		} else {
			*o = Object{Label: Label{Class: Unknown}, Box: o.Box, Mask: o.Mask, Void: true, Optional: true}
		}
	}
	if isBinary && white != nil {
		r.note("The masks are black and white, so white was taken for class 1.")
	}
}

// find reads Roboflow's _classes.csv, or CVAT's labelmap.txt.
func (l *legend) find(folder string) error {
	for file, parse := range map[string]func(string) error{
		filepath.Join(folder, "_classes.csv"):       l.parseValues,
		filepath.Join(folder, "..", "labelmap.txt"): l.parseColours,
	} {
		if _, err := os.Stat(file); err != nil {
			continue
		}
		if err := parseFile(file, parse); err != nil {
			return err
		}
	}
	return nil
}

// parseValues takes rows such as "1, cat".
func (l *legend) parseValues(text string) error {
	for _, separator := range tableSeparators {
		for _, r := range readRecords(text, separator) {
			if value, isNumber := parseWhole(r.cell(0)); isNumber {
				l.byValue[value] = r.cell(1)
			}
		}
	}
	if len(l.byValue) == 0 {
		return errors.New(`no row has a pixel's value and its class, as in "1, cat"`)
	}
	return nil
}

// parseColours takes lines such as "cat:128,0,0::".
func (l *legend) parseColours(text string) error {
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		name, rest, _ := strings.Cut(line, ":")
		c := color.NRGBA{A: 255}
		if _, err := fmt.Sscanf(rest, "%d,%d,%d", &c.R, &c.G, &c.B); err != nil {
			return fmt.Errorf(`line %d is not a class and its colour, as in "cat:128,0,0::"`, i+1)
		}
		l.byColour[c] = name
	}
	return nil
}

// nameOf says what a pixel is labelled. index is its place in the palette, or negative.
func (l *legend) nameOf(pixel color.Color, index int) (string, error) {
	c := color.NRGBAModel.Convert(pixel).(color.NRGBA)
	c.A = 255
	if name, listed := l.byColour[c]; listed {
		return name, nil
	}
	value := index
	switch wide, isWide := pixel.(color.Gray16); {
	case index >= 0:
	case isWide:
		value = int(wide.Y)
	case c.R == c.G && c.G == c.B:
		value = int(c.R)
	default:
		return "", fmt.Errorf("it has the colour %d,%d,%d, which no labelmap.txt names: add that beside its folder, or save each pixel as its class's number", c.R, c.G, c.B)
	}
	if name, listed := l.byValue[value]; listed {
		return name, nil
	}
	return strconv.Itoa(value), nil
}

// parseMask makes one object of each class's pixels.
func (l *legend) parseMask(s *Sample, data []byte) error {
	config, err := png.DecodeConfig(bytes.NewReader(data))
	if err == nil && config.Width*config.Height > picture.MaxPixels {
		return fmt.Errorf("it has more than %d pixels, which is the limit", picture.MaxPixels)
	}
	decoded, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("not a whole PNG: %w", err)
	}
	valueAt := valuesOf(decoded)
	builders := map[string]*mask.Builder{}
	byValue := map[uint64]*mask.Builder{}
	for x := range config.Width {
		for top, bottom := 0, 0; top < config.Height; top = bottom {
			value := valueAt(x, top)
			for bottom < config.Height && valueAt(x, bottom) == value {
				bottom++
			}
			if byValue[value] == nil {
				name, err := l.nameAt(decoded, x, top)
				if err != nil {
					return err
				}
				if len(byValue) == maxMaskValues {
					return fmt.Errorf("it has more than %d values: save each pixel as its class's number", maxMaskValues)
				}
				if builders[name] == nil {
					builders[name] = mask.NewBuilder(config.Height, config.Width)
				}
				byValue[value] = builders[name]
			}
			byValue[value].Add(mask.Span{X: x, Top: top, Bottom: bottom})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(builders)) {
		m := builders[name].Mask()
		s.objects = append(s.objects, Object{Label: Label{Name: name}, Box: task.BoxOf(m.Bounds()), Mask: &m})
	}
	return nil
}

func (l *legend) nameAt(m image.Image, x, y int) (string, error) {
	if indexed, is := m.(*image.Paletted); is {
		return l.nameOf(m.At(x, y), int(indexed.ColorIndexAt(x, y)))
	}
	return l.nameOf(m.At(x, y), -1)
}

// valuesOf returns a function that gives the same number for pixels that are stored alike.
func valuesOf(m image.Image) func(x, y int) uint64 {
	if indexed, is := m.(*image.Paletted); is {
		return func(x, y int) uint64 { return uint64(indexed.ColorIndexAt(x, y)) }
	}
	direct := m.(image.RGBA64Image) // as every kind that package png makes is
	return func(x, y int) uint64 {
		c := direct.RGBA64At(x, y)
		return uint64(c.R)<<32 | uint64(c.G)<<16 | uint64(c.B)
	}
}
