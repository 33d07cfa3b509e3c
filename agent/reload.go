package agent

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"edged/agent/internal/config"
	"edged/agent/internal/events"
	"edged/agent/internal/link"
	"edged/internal/protocol/problem"
)

// configFile is where a device's settings come from.
type configFile struct {
	*config.Source
	fault error // why the file's settings were not taken at the start, until some are
}

// configuredDevice reads the configuration file. Only a device that is not enrolled
// and has never run with the file is stopped by a fault in it, since someone is there to mend that.
func configuredDevice(options Options) (*device, error) {
	source := config.NewSource(options.ConfigFile, options.StateDir)
	settings, fault, err := source.Start(link.Enrolled(options.StateDir))
	if err != nil {
		return nil, err
	}
	d := newDevice(options, settings)
	d.configFile = configFile{source, fault}
	if fault != nil {
		d.refuseConfig(problem.Config, fault, false)
	}
	return d, nil
}

// config returns the settings in force.
func (d *device) config() config.Config {
	if reloaded := d.reloaded.Load(); reloaded != nil {
		return *reloaded
	}
	return d.settings
}

func (d *device) followConfig(ctx context.Context, tcp *port) {
	d.keepConfig()
	if d.Reload != nil {
		config.Watch(ctx, d.ConfigFile, d.Reload, func(asked bool) { d.reload(tcp, asked) })
	}
}

func (d *device) keepConfig() {
	err := d.configFile.Keep()
	if err != nil {
		d.Log.Warn("cannot keep a copy of the settings, for when the file is damaged", "cause", err)
	}
}

// refuseConfig raises a problem with the settings. Someone who asked for a reload hears of it even if it is no news.
func (d *device) refuseConfig(code string, cause error, asked bool) {
	if d.problems.Set(code, config.Path(d.ConfigFile), cause) {
		d.events.Publish(events.Event{Kind: "config", State: "refused", Message: cause.Error()})
	} else if asked {
		d.Log.Error(cause.Error())
	}
}

// refusePort is for settings that are in force, apart from the port that they name.
func (d *device) refusePort(cause error, asked bool) {
	d.refuseConfig(problem.Port, fmt.Errorf("answering on the socket alone, until the settings are reloaded: %w", cause), asked)
}

// keepSettings says why the file's settings were not taken, and which are in force.
func (d *device) keepSettings(cause error, asked bool) {
	fault := d.configFile.fault
	// While the fault is the one found at the start, its words already say so.
	if fault == nil || !strings.Contains(fault.Error(), cause.Error()) {
		fault = fmt.Errorf("keeping the settings in force, since the new ones cannot be used: %w", cause)
	}
	d.refuseConfig(problem.Config, fault, asked)
}

// reload takes the whole file or none of it.
func (d *device) reload(tcp *port, asked bool) {
	next, err := d.configFile.Read(asked)
	if err != nil {
		d.keepSettings(err, asked)
		return
	}
	unchanged := reflect.DeepEqual(next, d.config())
	err = tcp.configure(next.API)
	stillPortless := err != nil && unchanged && tcp.open == nil
	if err != nil && !stillPortless {
		d.keepSettings(err, asked)
		return
	}
	d.configFile.fault = nil
	mended := d.problems.Clear(problem.Config, config.Path(d.ConfigFile))
	if stillPortless {
		d.refusePort(err, asked)
		return
	}
	reopened := d.problems.Clear(problem.Port, config.Path(d.ConfigFile))
	d.keepConfig()
	if unchanged && !asked && !mended && !reopened {
		return
	}
	d.reloaded.Store(&next)
	message := "reloaded " + config.Path(d.ConfigFile)
	d.Log.Info(message)
	d.events.Publish(events.Event{Kind: "config", State: "reloaded", Message: message})
}
