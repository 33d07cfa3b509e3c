package demo

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/fleet"
	"edged/fleet-sim/internal/shapes"
	"edged/internal/wire"
)

const (
	nextVersion = "1.1.0"
	nextFile    = shapes.Small + ".onnx"
	// The next release differs by this description in one model. It also marks the chunk to alter.
	nextNote     = "the second edition of the small classifier"
	onnxDocField = 6
)

// tamper alters a byte that leaves the model valid, so only the signature can catch it.
func (d *demo) tamper(ctx context.Context) error {
	d.stopBoards()
	dir := filepath.Join(d.dir, "next-release")
	if err := writeNextRelease(dir); err != nil {
		return err
	}
	if _, err := d.operator.Push(ctx, dir, fleet.PushOptions{AllAtOnce: true}); err != nil {
		return err
	}
	if err := flipOneBit(filepath.Join(d.fleetDir(), "repository", "blobs")); err != nil {
		return err
	}
	d.say("With the boards off, %s %s is pushed, and one bit of it is flipped on the controller's disk.", shapes.Model, nextVersion)
	d.powerOn()
	devices, err := d.awaitFleet(ctx, "every board to refuse "+nextVersion, func(device fleet.Device) bool {
		u := device.Updates
		return device.Online && len(u) == 1 && u[0].Version == nextVersion && u[0].State == wire.Refused && strings.Contains(u[0].Reason, nextFile)
	})
	if err != nil {
		return err
	}
	d.say("Switched on again, every board refuses it. %s says:", devices[0].Name)
	d.say("  %s", devices[0].Updates[0].Reason)
	sent, right := 0, 0
	for _, b := range d.boards {
		c := d.camera(b)
		if err := c.examine(ctx); err != nil {
			return err
		}
		sent, right = sent+c.sent, right+c.right
	}
	d.say("They all still answer with %s: %d of %d right.", shapes.Version, right, sent)
	return nil
}

func writeNextRelease(dir string) error {
	if err := shapes.WriteRelease(dir); err != nil {
		return err
	}
	return errors.Join(
		rewrite(filepath.Join(dir, "model.toml"), func(text []byte) []byte {
			return bytes.Replace(text, []byte(shapes.Version), []byte(nextVersion), 1)
		}),
		rewrite(filepath.Join(dir, nextFile), func(model []byte) []byte {
			return protowire.AppendString(protowire.AppendTag(model, onnxDocField, protowire.BytesType), nextNote)
		}))
}

func flipOneBit(blobs string) error {
	flipped := false
	err := filepath.WalkDir(blobs, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || flipped {
			return err
		}
		return rewrite(path, func(chunk []byte) []byte {
			if at := bytes.Index(chunk, []byte(nextNote)); at >= 0 {
				chunk[at] ^= 1
				flipped = true
			}
			return chunk
		})
	})
	if err == nil && !flipped {
		return errors.New("the pushed model is not among the controller's chunks")
	}
	return err
}

func rewrite(path string, edit func([]byte) []byte) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, edit(content), 0o644)
}
