package agent

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"edged/agent/internal/config"
	"edged/agent/internal/events"
	"edged/agent/internal/link"
)

const configSubject = "configuration file"

// configFile is where a device's settings come from.
type configFile struct {
	*config.Source
	problem error // why the file's settings were not taken at the start, until some are
}

// configuredDevice reads the configuration file. Only a device that is not enrolled
// and has never run with the file is stopped by a fault in it, since someone is there to mend that.
func configuredDevice(options Options) (*device, error) {
	source := config.NewSource(options.ConfigFile, options.StateDir)
	settings, problem, err := source.Start(link.Enrolled(options.StateDir))
	if err != nil {
		return nil, err
	}
	d := newDevice(options, settings)
	d.configFile = configFile{source, problem}
	if problem != nil {
		d.refuseConfig(problem, false)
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

func (d *device) refuseConfig(problem error, asked bool) {
	if d.problems.set(d.Log, configSubject, problem) {
		d.events.Publish(events.Event{Kind: "config", State: "refused", Message: problem.Error()})
	} else if asked {
		d.Log.Error(problem.Error())
	}
}

// reload takes the whole file or none of it.
func (d *device) reload(tcp *port, asked bool) {
	next, err := d.configFile.Read(asked)
	if err == nil {
		err = tcp.configure(next.API)
	}
	if err != nil {
		problem := d.configFile.problem
		// While the fault is the one found at the start, that problem says which settings are in force.
		if problem == nil || !strings.Contains(problem.Error(), err.Error()) {
			problem = fmt.Errorf("keeping the settings in force, since the new ones cannot be used: %w", err)
		}
		d.refuseConfig(problem, asked)
		return
	}
	d.configFile.problem = nil
	d.keepConfig()
	if mended := d.problems.set(d.Log, configSubject, nil); !asked && !mended && reflect.DeepEqual(next, d.config()) {
		return
	}
	d.reloaded.Store(&next)
	message := "reloaded " + config.Path(d.ConfigFile)
	d.Log.Info(message)
	d.events.Publish(events.Event{Kind: "config", State: "reloaded", Message: message})
}
