package demo

import (
	"context"
	"fmt"

	"edged/client"
	"edged/fleet-sim/internal/board"
	"edged/fleet-sim/internal/shapes"
)

const (
	imagesPerBoard = 40
	// Far above the one in six of guessing, and far enough under the small model's accuracy that bad luck never fails the demo.
	leastAccuracy = 0.75
)

// camera sends one board images that no model has seen, and marks the answers.
type camera struct {
	*client.Client
	demo        *demo
	board       *board.Board
	sent, right int
	drawn       string             // the latest image's true label
	answer      *client.Prediction // and the board's answer to it
}

func (d *demo) camera(b *board.Board) *camera {
	return &camera{Client: client.New(b.Socket), demo: d, board: b}
}

func (c *camera) shoot(ctx context.Context) (err error) {
	var image []byte
	image, c.drawn = shapes.Draw(c.demo.rng)
	if c.answer, err = c.Predict(ctx, shapes.Model, image); err != nil {
		return fmt.Errorf("%s failed a request: %w", c.board.Name, err)
	}
	if a := c.answer; a.Version != shapes.Version || a.Backend != c.demo.backend || len(a.Labels) == 0 {
		return fmt.Errorf("%s answered %+v, not labels from %s on %s", c.board.Name, *a, shapes.Version, c.demo.backend)
	}
	c.sent++
	if c.answer.Labels[0].Label == c.drawn {
		c.right++
	}
	return nil
}

func (c *camera) checkAccuracy() error {
	if float64(c.right) < leastAccuracy*float64(c.sent) {
		return fmt.Errorf("%s got only %d of %d images right", c.board.Name, c.right, c.sent)
	}
	return nil
}

func (c *camera) examine(ctx context.Context) error {
	defer c.Close()
	for range imagesPerBoard {
		if err := c.shoot(ctx); err != nil {
			return err
		}
	}
	return c.checkAccuracy()
}

func (d *demo) classify(ctx context.Context) error {
	for _, b := range d.boards {
		c := d.camera(b)
		if err := c.examine(ctx); err != nil {
			return err
		}
		if c.answer.Variant != shapes.Large {
			return fmt.Errorf("%s is cool, but answered with %s", b.Name, c.answer.Variant)
		}
		best := c.answer.Labels[0]
		d.say("%s: %d of %d right with %s. Shown a %s, it said %q (%.2f).", b.Name, c.right, c.sent, c.answer.Variant, c.drawn, best.Label, best.Score)
	}
	return nil
}
