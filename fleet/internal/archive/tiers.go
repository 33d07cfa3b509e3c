package archive

import (
	"cmp"
	"context"
	"slices"
	"time"

	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

// One transaction folds this many devices' share of a step.
const devicesPerFold = 64

// Retention is the age at which samples leave each level of detail. Each is at least the one before.
type Retention struct{ Full, FiveMinutes, Hourly time.Duration }

// DefaultRetention gives each level about the same room.
var DefaultRetention = Retention{Full: 3 * time.Hour, FiveMinutes: 4 * 24 * time.Hour, Hourly: 45 * 24 * time.Hour}

// tier is a level of detail. Each sample is in exactly one, so nothing is counted twice, however late it arrives.
type tier struct {
	slot time.Duration // part of the stored format
	keep time.Duration
}

func (r Retention) tiers() [3]tier {
	return [3]tier{{10 * time.Second, r.Full}, {5 * time.Minute, r.FiveMinutes}, {time.Hour, r.Hourly}}
}

func (t tier) slotOf(ms int64) int64 { return ms / t.slot.Milliseconds() }

func (a *Archive) point(level int, device string, sample protocol.Sample) store.Point {
	return store.Point{Tier: level, Slot: a.tiers[level].slotOf(sample.TimeMs), Device: device, Data: encode(sample)}
}

// Read returns the samples of a device that end after from and no later than to, in order of time.
func (a *Archive) Read(ctx context.Context, device string, from, to time.Time) ([]protocol.Sample, error) {
	var points []store.Point
	for level, t := range a.tiers {
		first, last, err := a.db.Slots(ctx, level)
		if err != nil {
			return nil, err
		}
		span := store.Span{Tier: level, FirstSlot: max(first, t.slotOf(from.UnixMilli())), LastSlot: min(last, t.slotOf(to.UnixMilli())), FirstDevice: device, LastDevice: device}
		if span.FirstSlot > span.LastSlot {
			continue
		}
		found, err := a.db.Points(ctx, span)
		if err != nil {
			return nil, err
		}
		points = append(points, found...)
	}
	return slices.DeleteFunc(a.decodeAll(points), func(s protocol.Sample) bool { return s.TimeMs <= from.UnixMilli() || s.TimeMs > to.UnixMilli() }), nil
}

func (a *Archive) decodeAll(points []store.Point) []protocol.Sample {
	samples := make([]protocol.Sample, 0, len(points))
	for _, p := range points {
		if sample, err := decode(p.Data); err != nil {
			a.log.Error("skipped a stored sample that cannot be read", "device", p.Device, "error", err)
		} else {
			samples = append(samples, sample)
		}
	}
	slices.SortStableFunc(samples, func(x, y protocol.Sample) int { return cmp.Compare(x.TimeMs, y.TimeMs) })
	return samples
}

// fold moves what has outlived its tier to the next, and reports whether work was left at the deadline.
func (a *Archive) fold(ctx context.Context, deadline time.Time) (more bool, err error) {
	for level := range a.tiers {
		for {
			if folded, err := a.foldOldest(ctx, level); err != nil {
				return false, err
			} else if !folded {
				break
			}
			if time.Now().After(deadline) {
				return true, nil
			}
		}
	}
	return false, nil
}

func (a *Archive) foldOldest(ctx context.Context, level int) (folded bool, err error) {
	t, isLast := a.tiers[level], level == len(a.tiers)-1
	first, last, err := a.db.Slots(ctx, level)
	if err != nil || last < first {
		return false, err
	}
	slots := int64(1)
	if !isLast {
		slots = int64(a.tiers[level+1].slot / t.slot)
	}
	span := store.Span{Tier: level, FirstSlot: first, LastSlot: (first/slots+1)*slots - 1}
	if span.LastSlot >= t.slotOf(time.Now().Add(-t.keep).UnixMilli()) {
		return false, nil
	}
	devices, err := a.db.DevicesIn(ctx, level, first, devicesPerFold)
	if err != nil || len(devices) == 0 {
		return false, err
	}
	span.FirstDevice, span.LastDevice = devices[0], devices[len(devices)-1]
	var merged []store.Point
	if !isLast {
		points, err := a.db.Points(ctx, span)
		if err != nil {
			return false, err
		}
		byDevice := map[string][]store.Point{}
		for _, p := range points {
			byDevice[p.Device] = append(byDevice[p.Device], p)
		}
		for device, own := range byDevice {
			if samples := a.decodeAll(own); len(samples) > 0 {
				merged = append(merged, a.point(level+1, device, Merge(samples)))
			}
		}
	}
	return true, a.db.ReplacePoints(ctx, span, merged)
}
