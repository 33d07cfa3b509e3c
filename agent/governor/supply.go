package governor

import "fmt"

const (
	batteryHysteresis = 5     // percent
	sagMemory         = 600.0 // seconds

	stallPercent = 25  // of the time, waiting for memory
	shedEvery    = 5.0 // seconds for one variant's memory to come back before the next goes

	firstCalm, longestCalm = 10.0, 1800.0 // seconds with memory to spare before a variant is loaded again
)

func (p *Policy) watchBattery() {
	r := p.reading
	low := r.LowBatteryPercent
	if p.lowBattery {
		low += batteryHysteresis
	}
	p.lowBattery = r.OnBattery && r.LowBatteryPercent > 0 && r.BatteryPercent <= low
}

// watchVoltage cuts the peak current, which neither a lighter variant nor pacing does.
func (p *Policy) watchVoltage() {
	switch {
	case p.reading.UnderVoltage:
		if p.sagUntil == 0 {
			p.events = append(p.events, Event{Cause: Voltage, Down: true, Reason: "models on the CPU use half the cores, since the supply voltage is too low"})
		}
		p.sagUntil = p.now + sagMemory
	case p.sagUntil > 0 && p.now >= p.sagUntil:
		p.sagUntil = 0
		p.events = append(p.events, Event{Cause: Voltage, Reason: "models on the CPU use all the cores again, since the supply voltage has held"})
	}
}

// Reserve is the memory that models must leave to the rest of a device that has total bytes.
func Reserve(total uint64) uint64 { return min(max(total/20, 32<<20), 256<<20) }

// Usable is the most that models could have of it. It is zero only if the total is unknown.
func Usable(total uint64) uint64 { return max(total-min(Reserve(total), total), min(total, 1)) }

// memory unloads variants under pressure, and brings them back.
type memory struct {
	acted, grew float64
	calmSince   float64
	calm        float64 // needed; doubles each time that it is followed by another
}

func (p *Policy) watchMemory() {
	r, s := p.reading, &p.memory
	if s.acted == 0 || p.now-s.acted >= shedEvery { // by now the request was carried out, or has failed
		for _, m := range p.models {
			m.keep = m.First
		}
	} else {
		s.calmSince = p.now
		for _, m := range p.models {
			if m.choice.Latency == nil { // it is new
				m.keep = m.First
			}
		}
		return
	}
	reserve := Reserve(r.MemoryTotal)
	if r.MemoryTotal > 0 && (r.MemoryAvailable < reserve || r.MemoryStallPercent >= stallPercent && r.MemoryAvailable < 4*reserve) {
		s.calmSince = p.now
		p.shed()
		return
	}
	var next *model
	for _, m := range p.models {
		if m.First > 0 && (next == nil || m.Priority > next.Priority) && (r.MemoryTotal == 0 || r.MemoryAvailable >= 2*reserve+m.bytesFrom(m.First-1)) {
			next = m
		}
	}
	if p.now-s.grew > 2*longestCalm {
		s.calm = 0
	}
	if next == nil {
		s.calmSince = p.now
	} else if p.now-s.calmSince >= max(s.calm, firstCalm) {
		for next.keep > 0 && (r.MemoryTotal == 0 || r.MemoryAvailable >= 2*reserve+next.bytesFrom(next.keep-1)) {
			next.keep--
		}
		s.acted, s.grew, s.calm = p.now, p.now, min(2*max(s.calm, firstCalm), longestCalm)
	}
}

// shed unloads the variant that frees the most for its worth.
func (p *Policy) shed() {
	var victim *model
	least := 0.0
	for _, m := range p.models {
		if m.First == m.last() || m.First == m.pin() {
			continue
		}
		loss := (m.rungs[m.First].worth - m.rungs[m.First+1].worth) / float64(1+m.Variants[m.First].Bytes)
		if victim == nil || loss < least {
			victim, least = m, loss
		}
	}
	if victim == nil {
		return
	}
	victim.keep++
	p.memory.acted = max(p.now, 1e-9)
	if victim.variant() >= victim.keep { // or else the change of variant will say so
		p.events = append(p.events, Event{victim.Name, victim.Variants[victim.variant()].Name, Memory, true,
			fmt.Sprintf("memory is short, so %s is unloaded", victim.Variants[victim.First].Name)})
	}
}

// bytesFrom is what a ladder from that variant down takes, since it loads beside the one that serves.
func (m *model) bytesFrom(first int) (bytes uint64) {
	for _, v := range m.Variants[first:] {
		bytes += v.Bytes
	}
	return bytes
}
