package demo

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"edged/fleet"
	"edged/fleet-sim/internal/board"
	"edged/fleet-sim/internal/crowd"
	"edged/fleet-sim/modelled"
)

const (
	extraDevices = 21
	trafficEvery = 500 * time.Millisecond
)

// Stay is Run, after which the fleet grows and stays up until interrupted, to show the dashboard.
func Stay(interrupted context.Context, out io.Writer) error {
	return run(interrupted, out, (*demo).stay)
}

func (d *demo) stay(ctx context.Context) error {
	if _, err := d.operator.Push(ctx, filepath.Join(d.dir, "release"), fleet.PushOptions{}); err != nil { // in place of the tampered one
		return err
	}
	token, err := d.operator.Token(ctx, extraDevices, 0)
	if err != nil {
		return err
	}
	link, err := d.operator.DashboardLink(ctx)
	if err != nil {
		return err
	}
	extras := crowd.Crowd{Settings: board.Settings{Dir: d.dir, Interval: 2 * time.Second, Log: d.log}, Devices: extraDevices, Prefix: "modelled", Modelled: true,
		Faults: []modelled.Fault{
			{Kind: modelled.Slower, Amount: 40, Version: "2.0.0", Share: 100},
			{Kind: modelled.Hotter, Amount: 22, At: 20 * time.Second, Share: 12},
		}}
	defer d.background(func(ctx context.Context) error {
		return extras.Run(ctx, token, func() {
			fmt.Fprintf(d.out, `
The fleet stays up until you interrupt this, with %d more devices whose inference and heat are modelled. The dashboard:
   %s
The modelled devices run version 2.0.0 of anything 40%% slower. To see a gate halt it, in a minute or so:
   export EDGECTL_DIR=%s
   sed -i 's/^version.*/version = "2.0.0"/' %s/release/model.toml
   bin/edgectl push %[4]s/release --where 'name=modelled-*' --soak 1m --wait
`, extraDevices, link, d.fleetDir(), d.dir)
		})
	})()
	var cameras []*camera
	for _, b := range d.boards {
		cameras = append(cameras, d.camera(b))
		defer cameras[len(cameras)-1].Close()
	}
	for ; ctx.Err() == nil; time.Sleep(trafficEvery) {
		for _, c := range cameras {
			_ = c.shoot(ctx) // only for its traffic: the operator may have pushed anything by now
		}
	}
	return nil
}
