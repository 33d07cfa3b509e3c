package agent

import (
	"context"
	"fmt"
	"reflect"

	"edged/agent/internal/config"
	"edged/agent/internal/events"
)

const configSubject = "configuration file"

// config returns the settings in force.
func (d *device) config() config.Config {
	if reloaded := d.reloaded.Load(); reloaded != nil {
		return *reloaded
	}
	return d.settings
}

func (d *device) followConfig(ctx context.Context, tcp *port) {
	if d.Reload != nil {
		config.Watch(ctx, d.ConfigFile, d.Reload, func(asked bool) { d.reload(tcp, asked) })
	}
}

// reload takes the whole file or none of it.
func (d *device) reload(tcp *port, asked bool) {
	next, err := config.Load(d.ConfigFile)
	if err == nil {
		err = tcp.configure(next.API)
	}
	if err != nil {
		err = fmt.Errorf("keeping the settings in force, since the new ones cannot be used: %w", err)
		if d.problems.set(d.Log, configSubject, err) {
			d.events.Publish(events.Event{Kind: "config", State: "refused", Message: err.Error()})
		} else if asked {
			d.Log.Error(err.Error())
		}
		return
	}
	if mended := d.problems.set(d.Log, configSubject, nil); !asked && !mended && reflect.DeepEqual(next, d.config()) {
		return
	}
	d.reloaded.Store(&next)
	message := "reloaded " + config.Path(d.ConfigFile)
	d.Log.Info(message)
	d.events.Publish(events.Event{Kind: "config", State: "reloaded", Message: message})
}
