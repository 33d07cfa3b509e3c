package demo

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"edged/fleet"
	"edged/fleet-sim/internal/board"
	"edged/fleet-sim/internal/shapes"
)

const narrateEvery = 2 * time.Second

func (d *demo) heat(ctx context.Context) error {
	hot := d.boards[len(d.boards)-1]
	c := d.camera(hot)
	defer c.Close()

	d.say("A heater goes on beside %s, which would throttle itself at %d °C.", hot.Name, board.ThrottleC)
	hot.SetHeater(true)
	if err := c.filmUntil(ctx, shapes.Small); err != nil {
		return err
	}
	hot.SetHeater(false)
	_, err := d.awaitFleet(ctx, "the controller to hear of the step down", func(device fleet.Device) bool {
		return len(device.Models) == 1 && (device.Models[0].Variant == shapes.Small) == (device.Name == hot.Name)
	})
	if err != nil {
		return err
	}
	d.say("The heater goes off. The controller already lists %s, and only %[1]s, on %s.", hot.Name, shapes.Small)
	if err := c.filmUntil(ctx, shapes.Large); err != nil {
		return err
	}
	d.say("%s answered all %d requests meanwhile, %d of them right.", hot.Name, c.sent, c.right)
	return c.checkAccuracy()
}

// filmUntil keeps sending images, and showing the temperature, until the board serves variant.
// One answer from it is not enough, since the governor may mix the two for a moment.
func (c *camera) filmUntil(ctx context.Context, variant string) error {
	narrated := time.Now()
	return await(ctx, "an answer from "+variant, func() (bool, error) {
		if err := c.shoot(ctx); err != nil {
			return false, err
		}
		status, err := c.Status(ctx)
		if err != nil {
			return false, err
		}
		switched := c.answer.Variant == variant && status.Models[0].Variant == variant
		if !switched && time.Since(narrated) < narrateEvery {
			return false, nil
		}
		narrated = time.Now()
		if status.TemperatureC == nil {
			return false, fmt.Errorf("%s reads no temperature", c.board.Name)
		}
		line := fmt.Sprintf("  %.1f °C  %s", *status.TemperatureC, c.answer.Variant)
		if switched {
			line += "  <- " + cmp.Or(status.Models[0].Reason, status.Reason)
		}
		c.demo.say("%s", line)
		return switched, nil
	})
}
