package demo

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/fleet"
	"edged/fleet-sim/internal/shapes"
	"edged/internal/protocol"
)

const (
	nextVersion = "1.1.0"
	nextFile    = shapes.Small + ".onnx"
	// The next release differs by this description in one model.
	nextNote     = "the second edition of the small classifier"
	onnxDocField = 6
)

func (d *demo) tamper(ctx context.Context) error {
	d.stopBoards()
	dir := filepath.Join(d.dir, "next-release")
	if err := writeNextRelease(dir); err != nil {
		return err
	}
	old := d.blobs()
	// With a soak, the first refusals would halt the rollout before the last board had its turn.
	if _, err := d.operator.Push(ctx, dir, fleet.PushOptions{AllAtOnce: true, Plan: fleet.Plan{Soak: "0"}}); err != nil {
		return err
	}
	if err := d.flipOneBit(old); err != nil {
		return err
	}
	d.say("With the boards off, %s %s is pushed, and one bit of it is flipped on the controller's disk.", shapes.Model, nextVersion)
	d.powerOn()
	devices, err := d.awaitFleet(ctx, "every board to refuse "+nextVersion, func(device fleet.Device) bool {
		u := device.Updates
		return device.Online && len(u) == 1 && u[0].Version == nextVersion && u[0].State == protocol.Refused && strings.Contains(u[0].Reason, nextFile)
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

func (d *demo) blobs() []string {
	paths, _ := filepath.Glob(filepath.Join(d.fleetDir(), "repository", "blobs", "*", "*")) // the pattern is well formed
	return paths
}

// flipOneBit alters the largest blob that is not among the old, which is the chunk of the model that changed.
func (d *demo) flipOneBit(old []string) error {
	largest, size := "", int64(0)
	for _, path := range d.blobs() {
		if info, err := os.Stat(path); err == nil && info.Size() > size && !slices.Contains(old, path) {
			largest, size = path, info.Size()
		}
	}
	if largest == "" {
		return errors.New("the pushed model is not among the controller's chunks")
	}
	return rewrite(largest, func(chunk []byte) []byte {
		chunk[len(chunk)/2] ^= 1
		return chunk
	})
}

func rewrite(path string, edit func([]byte) []byte) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, edit(content), 0o644)
}
