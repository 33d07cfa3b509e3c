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
	fewSamples     = 50
)

// sample is a request for the task, or else the model's own input.
type sample struct {
	file    string // within the folder
	request task.Request
	tensors []engine.Tensor
	digest  [sha256.Size]byte
	class   int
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

// readSamples skips the files that read refuses, and says so. A copy of a sample would be held back from nothing, so it goes too.
func (j *job) readSamples(ctx context.Context, files []string, read func(file string) ([]sample, error)) (samples []sample) {
	const mostNamed = 5
	skipped, seen := 0, map[[sha256.Size]byte]bool{}
	for i, file := range files {
		if len(samples) >= maxCalibration+maxHeldBack || ctx.Err() != nil {
			break
		}
		j.Progress("Reading samples", i, len(files))
		var found []sample
		info, err := os.Stat(filepath.Join(j.Samples, file))
		if err == nil && !info.Mode().IsRegular() {
			err = errors.New("not an ordinary file")
		} else if err == nil {
			found, err = read(filepath.Join(j.Samples, file))
		}
		if err != nil {
			if skipped++; skipped <= mostNamed {
				j.Say("Skipped %s: %v", file, err)
			}
		}
		for _, s := range found {
			if s.file = file; !seen[s.digest] {
				samples, seen[s.digest] = append(samples, s), true
			}
		}
	}
	if skipped > mostNamed {
		j.Say("Skipped %d more files.", skipped-mostNamed)
	}
	slices.SortFunc(samples, func(a, b sample) int { return compareDigests(a.digest, b.digest) })
	return samples[:min(len(samples), maxCalibration+maxHeldBack)]
}

// readImage shrinks a photograph that is far larger than the model's side, so that each candidate need not decode all of it.
func readImage(ctx context.Context, file string, side int) ([]sample, error) {
	data, err := plaintext.ReadFile(file, maxImageBytes)
	if err != nil {
		return nil, err
	}
	s := sample{request: task.Request{Image: picture.Image{Data: data}}, digest: sha256.Sum256(data)}
	framing := picture.Framing{Width: 8, Height: 8, Framing: manifest.Framing{Resize: manifest.ResizeStretch, CropFraction: 1, Filter: manifest.FilterNearest}}
	framed, err := framing.Frame(ctx, s.request.Image)
	if errors.Is(err, picture.ErrUnreadable) { // whose remedy is for an app
		return nil, errors.New("not a whole JPEG, PNG or WebP image")
	} else if err != nil {
		return nil, err
	}
	size := framed.Original
	if shorter := min(size.X, size.Y); shorter > 2*side {
		framing.Width, framing.Height, framing.Filter, framing.Antialias = size.X*2*side/shorter, size.Y*2*side/shorter, manifest.FilterBicubic, true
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
	if data = plaintext.Normalize(data); err == nil && (!utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0) {
		return "", errors.New("not UTF-8 text")
	}
	return string(data), err
}

// readLines makes a sample of each line.
func readLines(file string) (samples []sample, err error) {
	text, err := readText(file)
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			samples = append(samples, sample{request: task.Request{Texts: []string{line}}, digest: sha256.Sum256([]byte(line))})
		}
	}
	return samples, err
}
