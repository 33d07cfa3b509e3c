package modelled

import (
	"slices"
	"time"

	"edged/internal/protocol"
	"edged/internal/protocol/answers"
	"edged/release/manifest"
	"edged/release/shadow"
)

// asDetector is what every modelled release is taken for.
var asDetector = &manifest.Manifest{Detect: &manifest.Detect{MinScore: MinScore}}

// comparison is the shadow runs of one version.
type comparison struct {
	version  string
	detector Detector
	began    time.Time
	tally    shadow.Tally
	verdict  shadow.Verdict
}

// detector returns a version's, with the faults that come with it.
func (d *Device) detector(version string) Detector {
	has := func(kind string) bool {
		return slices.ContainsFunc(d.faults, func(f Fault) bool {
			return f.Kind == kind && f.Reaches(d.place, time.Since(d.began)) && (f.Version == "" || f.Version == version)
		})
	}
	detector := NewDetector(version, d.seed)
	detector.Blind = has(Blind)
	detector.Flood = has(Flood)
	detector.Swapped = has(Swapped)
	return detector
}

// newRecorder sends a release's summaries to the meter.
func (d *Device) newRecorder(name, version string) *answers.Recorder {
	var shadowed int64
	if c := d.comparison; c != nil && c.version == version && c.verdict.Passed {
		shadowed = int64(c.tally.Runs)
	}
	d.comparison = nil
	return &answers.Recorder{Closed: func(s answers.Summary) {
		s.Shadowed = shadowed
		d.Meter.Answers(protocol.Answers{Name: name, Version: version, Summary: s})
	}}
}

// look answers one request of the first model, which is the one that the camera feeds.
func (d *Device) look(detector Detector, at time.Time) {
	m := d.models[0]
	answer := detector.See(d.scene, at)
	m.answers.Record(at, func(s *answers.Summary) { shadow.Count(s, answer) })
	if c := d.comparison; c != nil && !c.verdict.Settled() {
		c.tally.Add(shadow.OfPrediction(asDetector, answer), shadow.OfPrediction(asDetector, c.detector.See(d.scene, at)), at.Sub(c.began))
		c.verdict = c.tally.Judge(m.Version, false)
	}
}

// Shadow starts or follows the shadow runs of the first model's next version, as a real device makes them. It reports whether they are over.
func (d *Device) Shadow(version string) (_ shadow.Verdict, over bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.models) == 0 || d.steppedDown {
		return shadow.Verdict{}, true
	}
	if d.comparison == nil || d.comparison.version != version {
		d.comparison = &comparison{version: version, detector: d.detector(version), began: time.Now()}
		d.comparison.tally.Usual = answers.Sum(d.models[0].answers.Recent())
	}
	c := d.comparison
	overdue := c.verdict.Overdue(time.Since(c.began), shadow.Limit)
	if overdue && !c.verdict.Settled() {
		c.verdict = c.tally.Judge(d.models[0].Version, true)
	}
	return c.verdict, overdue || c.verdict.Settled()
}

// StartInTheMorning sets the scene's clock, so that a simulation in real time has something to look at. Call it before the first report.
func (d *Device) StartInTheMorning() { d.scene.clock = 8 * time.Hour }
