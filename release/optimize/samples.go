package optimize

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edged/engine"
	"edged/internal/plaintext"
	"edged/release/check/dataset"
	"edged/release/manifest"
	"edged/task"
	"edged/task/media/picture"
)

const (
	maxCalibration = 128
	maxHeldBack    = 1000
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
	size      image.Point // of the upright image
	// rank is its place among the samples of its file.
	rank int
}

// listSamples names the files in dir and below it, but for hidden ones. Its order is shuffled, the same way each time.
func listSamples(dir string) ([]string, error) {
	files, err := dataset.List(dir)
	order := map[string][sha256.Size]byte{}
	for _, file := range files {
		order[file] = sha256.Sum256([]byte(file))
	}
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
	data, err := plaintext.ReadFile(file, dataset.MaxImageBytes)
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
	s.size = size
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

// readLines makes a sample of each line. Lines that differ only in letter case or spacing are copies.
func readLines(file string) (samples []sample, err error) {
	text, err := dataset.ReadText(file)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" {
			samples = append(samples, sample{request: task.Request{Texts: []string{line}}, digest: sha256.Sum256([]byte(foldText(line)))})
		}
	}
	return samples, err
}

func foldText(text string) string { return strings.Join(strings.Fields(strings.ToLower(text)), " ") }
