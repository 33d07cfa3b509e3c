package optimize

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image/jpeg"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"edged/engine"
	"edged/internal/plaintext"
	"edged/release/manifest"
	"edged/task"
	"edged/task/media/picture"
)

const (
	maxFiles       = 200_000
	maxCalibration = 128
	maxHeldBack    = 1000
	maxImageBytes  = 64 << 20
	maxTextBytes   = 16 << 20
	maxSamples     = maxCalibration + maxHeldBack
)

// sample is a request for the task, or else the model's own input.
type sample struct {
	file    string // within the folder
	request task.Request
	tensors []engine.Tensor
	digest  [sha256.Size]byte
	// thumbnail is set for an image, so that a copy is known however it was saved.
	thumbnail thumbnail
	// rank is its place among the samples of its file.
	rank int
}

// listSamples names the files in dir and below it, but for hidden ones. Its order is shuffled, the same way each time.
func listSamples(dir string) (files []string, err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder: give --samples a folder of images, texts or .npy tensors like those that the model will meet", dir)
	}
	order := map[string][sha256.Size]byte{}
	err = fs.WalkDir(os.DirFS(dir), ".", func(file string, entry fs.DirEntry, err error) error {
		hidden := file != "." && strings.HasPrefix(filepath.Base(file), ".") || filepath.Base(file) == "__MACOSX"
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || hidden || entry.IsDir() || strings.EqualFold(file, labelsFile):
			return err
		case len(files) == maxFiles:
			return fmt.Errorf("%s holds more than %d files: copy a thousand or so into a folder of their own", dir, maxFiles)
		}
		files, order[file] = append(files, file), sha256.Sum256([]byte(file))
		return nil
	})
	slices.SortFunc(files, func(a, b string) int { return compareDigests(order[a], order[b]) })
	return files, err
}

func compareDigests(a, b [sha256.Size]byte) int { return bytes.Compare(a[:], b[:]) }

// reader says how to get one kind of sample from files.
type reader struct {
	wanted string // the kind, in words
	read   func(file string) ([]sample, error)
	vet    func(sample) error // nil if every sample that was read will do
}

// collector gathers distinct samples, evenly from all the files.
type collector struct {
	*job
	reader
	samples         []sample // by rank
	digests         map[[sha256.Size]byte]bool
	skipped, copies int
}

// mostSkipsNamed bounds the lines that a folder of stray files costs.
const mostSkipsNamed = 5

// readSamples skips what cannot be used, and says so. A copy is no new evidence, and may be of a sample that calibrates, so it goes too.
func (j *job) readSamples(ctx context.Context, files []string, r reader) []sample {
	c := &collector{job: j, reader: r, digests: map[[sha256.Size]byte]bool{}}
	for i, file := range files {
		if c.room() == 0 || ctx.Err() != nil {
			break
		}
		j.Progress("Reading samples", i, len(files))
		c.addFile(ctx, file)
	}
	if c.skipped > mostSkipsNamed {
		j.Say("Skipped %d more.", c.skipped-mostSkipsNamed)
	}
	if c.copies > 0 {
		j.Say("Copies of a sample count once, which leaves out %d.", c.copies)
	}
	slices.SortFunc(c.samples, compareSamples)
	return c.samples
}

func compareSamples(a, b sample) int { return compareDigests(a.digest, b.digest) }

// room is how many samples the next file may add. Once there are enough, it displaces those of the files that gave most.
func (c *collector) room() int {
	if len(c.samples) < maxSamples {
		return maxSamples
	}
	return c.samples[maxSamples-1].rank
}

func (c *collector) skip(file string, why error) {
	c.skipped++
	if c.skipped <= mostSkipsNamed {
		c.Say("Skipped %s: %v", file, why)
	}
}

func (c *collector) readFile(file string) ([]sample, error) {
	file = filepath.Join(c.Samples, file)
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not an ordinary file")
	}
	return c.read(file)
}

func (c *collector) addFile(ctx context.Context, file string) {
	found, err := c.readFile(file)
	if err != nil {
		c.skip(file, err)
		return
	}
	slices.SortFunc(found, compareSamples)
	room := c.room()
	rank := 0
	for _, s := range found {
		if rank == room || ctx.Err() != nil {
			break
		}
		if c.isCopy(&s) {
			c.copies++
			continue
		}
		if c.vet != nil {
			if err := c.vet(s); err != nil {
				c.skip("a sample in "+file, err)
				continue
			}
		}
		s.file = file
		s.rank = rank
		rank++
		c.samples = append(c.samples, s)
		c.digests[s.digest] = true
	}
	slices.SortStableFunc(c.samples, func(a, b sample) int { return a.rank - b.rank })
	c.samples = slices.Delete(c.samples, min(len(c.samples), maxSamples), len(c.samples))
}

func (c *collector) isCopy(s *sample) bool {
	if c.digests[s.digest] {
		return true
	}
	if len(s.tensors) == 1 {
		s.thumbnail = thumbnailOfTensor(s.tensors[0])
	}
	return slices.ContainsFunc(c.samples, func(other sample) bool { return s.thumbnail.matches(other.thumbnail) })
}

// readImage shrinks a photograph that is far larger than the model's side, so that each candidate need not decode all of it.
func readImage(ctx context.Context, file string, side int) ([]sample, error) {
	data, err := plaintext.ReadFile(file, maxImageBytes)
	if err != nil {
		return nil, err
	}
	s := sample{request: task.Request{Image: picture.Image{Data: data}}, digest: sha256.Sum256(data)}
	framing := picture.Framing{Width: thumbnailSide, Height: thumbnailSide}
	framing.Framing = manifest.Framing{Resize: manifest.ResizeStretch, CropFraction: 1, Filter: manifest.FilterBilinear, Antialias: true}
	framed, err := framing.Frame(ctx, s.request.Image)
	if errors.Is(err, picture.ErrUnreadable) { // whose remedy is for an app
		return nil, errors.New("not a whole JPEG, PNG or WebP image")
	} else if err != nil {
		return nil, err
	}
	s.thumbnail = thumbnailOfImage(framed.RGBA)
	size := framed.Original
	if shorter := min(size.X, size.Y); shorter > 2*side {
		framing.Width = size.X * 2 * side / shorter
		framing.Height = size.Y * 2 * side / shorter
		framing.Filter = manifest.FilterBicubic
		framing.Antialias = true
		if framed, err = framing.Frame(ctx, s.request.Image); err != nil {
			return nil, err
		}
		var smaller bytes.Buffer
		err = jpeg.Encode(&smaller, framed.RGBA, &jpeg.Options{Quality: 97})
		s.request.Image.Data = smaller.Bytes()
	}
	return []sample{s}, err
}

func readText(file string) (string, error) {
	data, err := plaintext.ReadFile(file, maxTextBytes)
	if err != nil {
		return "", err
	}
	data = plaintext.Normalize(data)
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("not UTF-8 text")
	}
	return string(data), nil
}

// readLines makes a sample of each line. Lines that differ only in letter case or spacing are copies.
func readLines(file string) (samples []sample, err error) {
	text, err := readText(file)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" {
			samples = append(samples, sample{request: task.Request{Texts: []string{line}}, digest: sha256.Sum256([]byte(foldText(line)))})
		}
	}
	return samples, err
}

func foldText(text string) string { return strings.Join(strings.Fields(strings.ToLower(text)), " ") }
