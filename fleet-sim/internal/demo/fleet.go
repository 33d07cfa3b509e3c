package demo

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"edged/engine"
	"edged/fleet"
	"edged/fleet-sim/internal/board"
	"edged/fleet-sim/internal/shapes"
	"edged/internal/cli"
)

var boardNames = []string{"dock", "gate", "roof"}

func (d *demo) fleetDir() string { return filepath.Join(d.dir, "fleet") }

func (d *demo) start(ctx context.Context) (err error) {
	if err := fleet.Init(d.fleetDir(), fleet.InitOptions{MQTT: "127.0.0.1:0", HTTP: "127.0.0.1:0"}); err != nil {
		return err
	}
	d.stopController = d.background(func(ctx context.Context) error { return fleet.Serve(ctx, d.fleetDir(), d.log) })
	if d.operator, err = fleet.NewClient(d.fleetDir()); err != nil {
		return err
	}
	token, err := d.operator.Token(ctx, len(boardNames), 0)
	if err != nil {
		return err
	}
	d.chooseBackend()
	for _, name := range boardNames {
		b, err := board.New(name, board.Settings{Dir: d.dir, Backend: d.backend, Interval: time.Second, Log: d.log})
		if err != nil {
			return err
		}
		if err := b.Enroll(ctx, token); err != nil {
			return err
		}
		d.boards = append(d.boards, b)
	}
	d.powerOn()
	if _, err := d.awaitFleet(ctx, "the boards to connect", func(device fleet.Device) bool { return device.Online }); err != nil {
		return err
	}
	d.say("Online over mutual TLS, each with its own key: %s.", strings.Join(boardNames, ", "))
	return nil
}

func (d *demo) chooseBackend() {
	if device, err := engine.VulkanDevice(); err != nil {
		d.backend = "cpu"
		d.say("Models will run on the CPU: %v", err)
	} else {
		d.backend = "vulkan"
		d.say("Models will run on Vulkan: %s.", device)
	}
}

func (d *demo) push(ctx context.Context) error {
	dir := filepath.Join(d.dir, "release")
	if err := shapes.WriteRelease(dir); err != nil {
		return err
	}
	rollout, err := d.operator.Push(ctx, dir, fleet.PushOptions{Wait: true})
	if err != nil {
		return err
	}
	if _, err := d.awaitFleet(ctx, "the boards to report the release", func(device fleet.Device) bool { return device.Serves(rollout.Digest) }); err != nil {
		return err
	}
	d.say("%s %s is a ladder of two classifiers: %s, then %s.", rollout.Model, rollout.Version, shapes.Large, shapes.Small)
	d.say("Every board verified it, and reports serving the digest %.12s.", rollout.Digest)
	return nil
}

func (d *demo) table(ctx context.Context) error {
	devices, err := d.awaitFleet(ctx, "every board's telemetry", func(device fleet.Device) bool {
		return device.Online && device.TemperatureC != nil && device.MemoryUsedBytes > 0 && len(device.Models) == 1 &&
			device.Models[0].Version == shapes.Version && device.Models[0].Requests >= imagesPerBoard && device.Models[0].LatencyP99Ms > 0
	})
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "   NAME\tSTATUS\tTEMP\tMEMORY\tMODEL\tVARIANT\tBACKEND\tP50\tP99")
	for _, device := range devices {
		m := device.Models[0]
		fmt.Fprintf(table, "   %s\tonline\t%.1f °C\t%d MiB\t%s\t%s\t%s\t%.1f ms\t%.1f ms\n", cli.Cell(device.Name), *device.TemperatureC,
			device.MemoryUsedBytes>>20, cli.Cell(m.Name+" "+m.Version), cli.Cell(m.Variant), cli.Cell(m.Backend), m.LatencyP50Ms, m.LatencyP99Ms)
	}
	return table.Flush()
}
