package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"edged/fleet/internal/support"
	"edged/internal/protocol"
	"edged/internal/protocol/boardreport"
	"edged/internal/protocol/diagnosis"
	"edged/internal/protocol/enroll"
)

// Progress hears what a device is doing for a request. total is zero unless that is a transfer.
type Progress = func(doing string, done, total int64)

// Device finds one device by its name or ID. It asks only the controller.
func (c *Client) Device(ctx context.Context, name string) (Device, error) {
	name, err := enroll.CleanName(name)
	if err != nil {
		return Device{}, invalid{err}
	}
	return ask[Device](ctx, c, http.MethodGet, "/v1/devices/"+url.PathEscape(name), nil)
}

// Event is something that happened on a device, dated by the controller's clock.
type Event struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	Text string    `json:"text"`
}

// Events returns the last few of the day before a device's last report, oldest first.
func (c *Client) Events(ctx context.Context, device Device) ([]Event, error) {
	samples, err := c.lastSamples(ctx, device, time.Hour)
	events := []Event{}
	for _, s := range samples {
		for _, e := range s.Events {
			events = append(events, Event{Time: time.UnixMilli(s.TimeMs - e.AgoMs).UTC(), Kind: e.Kind, Text: e.Text})
		}
	}
	return events[max(len(events)-protocol.MaxEvents, 0):], err
}

func (c *Client) lastSamples(ctx context.Context, device Device, step time.Duration) ([]protocol.Sample, error) {
	path := fmt.Sprintf("/v1/devices/%s/samples?since=%s&step=%s", url.PathEscape(device.ID), support.Since(device, time.Now()).Round(time.Second), step)
	return ask[[]protocol.Sample](ctx, c, http.MethodGet, path, nil)
}

// Logs fetches the lines of a device's log that query picks.
func (c *Client) Logs(ctx context.Context, name string, query diagnosis.LogQuery, progress Progress) (log diagnosis.Log, err error) {
	if err := query.Check(); err != nil {
		return log, invalid{err}
	}
	err = c.diagnose(ctx, deviceRequest{device: name, kind: diagnosis.KindLogs, arguments: query, progress: progress}, func(result json.RawMessage) error {
		return diagnosis.ReadResult(result, &log)
	})
	return log, err
}

// Doctor has a device check itself.
func (c *Client) Doctor(ctx context.Context, name string, progress Progress) (checkup diagnosis.Checkup, err error) {
	err = c.diagnose(ctx, deviceRequest{device: name, kind: diagnosis.KindDoctor, progress: progress}, func(result json.RawMessage) error {
		return diagnosis.ReadResult(result, &checkup)
	})
	return checkup, err
}

// BoardReport has a device measure its board, beside what it serves.
func (c *Client) BoardReport(ctx context.Context, name string, query diagnosis.ReportQuery, progress Progress) (report *boardreport.Report, err error) {
	if err := query.Check(); err != nil {
		return nil, invalid{err}
	}
	err = c.diagnose(ctx, deviceRequest{device: name, kind: diagnosis.KindReport, arguments: query, progress: progress}, func(result json.RawMessage) (err error) {
		report, err = boardreport.Parse(result)
		return err
	})
	return report, err
}

// SupportBundle is what is known of one device, to be written as one file.
type SupportBundle = support.Bundle

// SupportFileName is the usual name of a bundle's file.
func SupportFileName(b SupportBundle) string { return support.FileName(b.Device.Name, b.Made, ".zip") }

// Support gathers a support bundle. If the device gives no part of its own, the bundle says why, and has the controller's.
func (c *Client) Support(ctx context.Context, name string, progress Progress) (bundle SupportBundle, err error) {
	bundle.Device, err = c.Device(ctx, name)
	if err != nil {
		return bundle, err
	}
	var own diagnosis.Support
	bundle.Missing = c.diagnose(ctx, deviceRequest{device: name, kind: diagnosis.KindSupport, progress: progress}, func(result json.RawMessage) error {
		return diagnosis.ReadResult(result, &own)
	})
	if bundle.Missing == nil {
		bundle.Own = &own
	}
	bundle.Made = time.Now()
	bundle.Samples, err = c.lastSamples(ctx, bundle.Device, support.Step)
	return bundle, err
}

func (c *Client) diagnose(ctx context.Context, r deviceRequest, read func(json.RawMessage) error) (err error) {
	r.device, err = enroll.CleanName(r.device)
	if err != nil {
		return invalid{err}
	}
	var result json.RawMessage
	if err := c.request(ctx, r, &result); err != nil {
		return err
	}
	if err := read(result); err != nil {
		return fmt.Errorf("the result from %s cannot be read: %w", r.device, err)
	}
	return nil
}
