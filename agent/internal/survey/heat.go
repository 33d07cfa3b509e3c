package survey

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"edged/agent/internal/heatfit"
	"edged/engine/synthetic"
	"edged/internal/protocol/boardreport"
	"edged/internal/stats"
)

const (
	// The heat run is a rest, the load, and then a rest for the remainder.
	restShare, loadShare = 0.1, 0.6
	leastHeatSeconds     = 30.0
	// A load that no sensor has answered for this long is called off.
	unansweredSeconds = 25.0
	mostSamples       = 600
)

// heatRun is the record of one.
type heatRun struct {
	times []float64
	// celsius has a reading for each time, by sensor, until the sensor is lost.
	celsius              map[string][]float64
	idleWatts, loadWatts []float64
	rates                []float64 // of each slice
	rested               bool
}

// runHeat loads the board with the model that was just measured, on the back end that would serve it.
func (s *survey) runHeat(ctx context.Context, spec synthetic.Spec) {
	heat := &s.report.Heat
	seconds := min(s.heat, 0.7*(s.end-s.now()))
	load, works := s.report.Serving(spec.Kind, spec.Format)
	if !works {
		load, works = s.report.Timed(boardreport.CPU, spec.Kind, spec.Format)
	}
	end := func(outcome, detail string) {
		heat.Outcome = outcome
		heat.Detail = detail
	}
	switch {
	case s.reading.Temperature == nil && !s.hasLostSensor(s.now()):
		end(boardreport.HeatNoSensor, "no temperature sensor answers")
	case s.hasLostSensor(s.now()):
		end(boardreport.HeatSensorLost, errSensorLost.Error())
	case ctx.Err() != nil:
		end(boardreport.HeatSkipped, explain(ctx.Err()))
	case s.gaveUp:
		end(boardreport.HeatTooHot, errTooHot.Error())
	case s.heat == 0:
		end(boardreport.HeatSkipped, "it needs a --duration of 2m or more")
	case seconds < leastHeatSeconds:
		end(boardreport.HeatSkipped, errOutOfTime.Error())
	case !works:
		end(boardreport.HeatSkipped, "its model was not timed on any back end")
	default:
		s.progress(ctx, "heat run of %.0f s on %s", seconds, load.Backend)
		heat.Backend, heat.Kind, heat.Format = load.Backend, load.Kind, load.Format
		record := &heatRun{celsius: map[string][]float64{}}
		end(s.heatWith(ctx, spec, record, seconds))
		s.summarise(record)
	}
}

func (s *survey) heatWith(ctx context.Context, spec synthetic.Spec, record *heatRun, seconds float64) (outcome, detail string) {
	w, err := s.watch(ctx, s.launch, s.cachePath(), min(s.now()+s.patience, s.end-seconds))
	if err != nil {
		return heatOutcomeOf(err)
	}
	defer w.close()
	if _, err := w.ask(ctx, request{Step: open, Path: s.modelPath(spec), Backend: s.report.Heat.Backend, Precision: s.options.Precision}); err != nil {
		return heatOutcomeOf(err)
	}
	if _, err := w.ask(ctx, request{Step: answer}); err != nil {
		return heatOutcomeOf(err)
	}
	w.setPaused(true)
	// The record starts once the sensors have caught up with the loading.
	if err := s.idle(ctx, s.now()+lagSeconds); err != nil {
		return heatOutcomeOf(err)
	}
	seconds -= lagSeconds
	began := s.now()
	w.deadline = began + seconds
	s.onSample = func() { s.record(record) }
	defer func() { s.onSample = nil }()
	if err := s.idle(ctx, began+restShare*seconds); err != nil {
		return heatOutcomeOf(err)
	}
	outcome, detail = s.load(ctx, w, record, began+(restShare+loadShare)*seconds)
	if s.hasLostSensor(s.now()) || len(record.rates) == 0 || s.unanswered(s.now()) > unansweredSeconds {
		return outcome, detail
	}
	if err := s.idle(ctx, began+seconds); err != nil {
		return heatOutcomeOf(err)
	}
	return outcome, detail
}

// load runs the model whenever the guard permits. Near the limit that is in bursts, which the fit allows for.
func (s *survey) load(ctx context.Context, w *watched, record *heatRun, until float64) (outcome, detail string) {
	unanswered := func() bool { return s.unanswered(s.now()) > unansweredSeconds }
	stop := func() bool { return s.hasLostSensor(s.now()) || unanswered() }
	count := func(r reply) { record.rates = append(record.rates, float64(r.Answers)/r.Seconds) }
	for s.now() < until {
		err := s.rest(ctx, until)
		if err == nil {
			err = w.spell(ctx, until, stop, count)
		}
		record.rested = record.rested || s.now() < until && !s.isBlind(s.now())
		switch {
		case s.hasLostSensor(s.now()):
			return heatOutcomeOf(errSensorLost)
		case s.throttled:
			return boardreport.HeatThrottled, "the board said that it was throttling, though no sensor had reached its limit"
		case unanswered():
			return boardreport.HeatSensorLost, "no sensor's reading moved under load"
		case errors.Is(err, errTooHot) && len(record.rates) > 0:
			return boardreport.HeatNearLimit, ""
		case err != nil && !errors.Is(err, errOutOfTime):
			return heatOutcomeOf(err)
		}
	}
	if w.pending != "" && s.work.between(w.asked, s.now()) >= leastPatience {
		return heatOutcomeOf(w.late())
	}
	if record.rested {
		return boardreport.HeatNearLimit, ""
	}
	return boardreport.HeatDone, ""
}

func heatOutcomeOf(err error) (outcome, detail string) {
	switch {
	case errors.Is(err, errTooHot):
		return boardreport.HeatTooHot, explain(err)
	case errors.Is(err, errSensorLost):
		return boardreport.HeatSensorLost, explain(err)
	case outcomeOf(err) == boardreport.Skipped:
		return boardreport.HeatSkipped, explain(err)
	}
	return boardreport.HeatFailed, explain(err)
}

func (s *survey) record(record *heatRun) {
	now := s.now()
	for name, sensor := range s.sensors {
		if len(record.celsius[name]) == len(record.times) && !sensor.isSilent(now) {
			record.celsius[name] = append(record.celsius[name], sensor.latest.celsius)
		}
	}
	record.times = append(record.times, now)
	switch watts := s.reading.Watts; {
	case watts == nil:
	case s.work.isOn() && now-s.steadySince > s.timing/3:
		record.loadWatts = append(record.loadWatts, *watts)
	case s.work.between(now-lagSeconds, now) == 0:
		record.idleWatts = append(record.idleWatts, *watts)
	}
}

// summarise reports on the sensor that the load took furthest towards its limit.
func (s *survey) summarise(record *heatRun) {
	heat := &s.report.Heat
	furthest := math.Inf(-1)
	for _, name := range slices.Sorted(maps.Keys(record.celsius)) {
		readings, limitC := record.celsius[name], s.sensors[name].limitC
		coolest := stats.Quantile(readings, 0.05)
		if share := (stats.Quantile(readings, 0.95) - coolest) / (limitC - coolest); share > furthest && coolest < limitC {
			furthest = share
			heat.Sensor = name
		}
	}
	if heat.Sensor == "" || len(record.rates) == 0 {
		return
	}
	readings := record.celsius[heat.Sensor]
	heat.LimitC = s.sensors[heat.Sensor].limitC
	heat.ThrottleC = heat.LimitC
	for _, t := range s.report.Sensors.Temperatures {
		if t.Name == heat.Sensor {
			heat.ThrottleC = t.ThrottleC
		}
	}
	heat.PeakC = slices.Max(readings)
	heat.LoadSeconds = s.work.between(record.times[0], s.now())
	quarter := (len(record.rates) + 3) / 4
	heat.FirstRate = stats.Median(record.rates[:quarter])
	heat.LastRate = stats.Median(record.rates[len(record.rates)-quarter:])
	heat.IdleWatts = mean(record.idleWatts)
	heat.LoadWatts = mean(record.loadWatts)
	heat.Samples = s.samplesOf(record.times, readings)
	if heat.Detail != "" && heat.Outcome != boardreport.HeatThrottled {
		return // a stale sensor or a failed load would mislead the fit
	}
	model, err := heatfit.Fit(heat.Samples)
	if err != nil {
		heat.Detail = err.Error()
		return
	}
	model.SustainedRate = sustainedRate(model, heat.LimitC, heat.LastRate)
	heat.Model = model
}

func (s *survey) samplesOf(times, readings []float64) (samples []boardreport.Sample) {
	rounded := func(v float64) float64 { return math.Round(1000*v) / 1000 }
	stride := (len(readings) + mostSamples - 1) / mostSamples
	previous := times[0] - tick.Seconds()
	for i := 0; i < len(readings); i += stride {
		if times[i]-previous < tick.Seconds()/10 {
			continue // a late tick and the next one came together
		}
		load := s.work.between(previous, times[i]) / (times[i] - previous)
		samples = append(samples, boardreport.Sample{Seconds: rounded(times[i] - times[0]), Celsius: rounded(readings[i]), Load: rounded(load)})
		previous = times[i]
	}
	return samples
}

// sustainedRate takes the heat to be in proportion to the rate.
func sustainedRate(model *boardreport.Thermal, limitC, fullRate float64) boardreport.Estimate {
	at := func(steadyC float64) float64 {
		if steadyC <= limitC {
			return fullRate
		}
		return fullRate * max(limitC-model.IdleC, 0) / max(steadyC-model.IdleC, 1e-3)
	}
	steady := model.SteadyC
	return boardreport.Estimate{Value: at(steady.Value), Low: at(steady.High), High: at(steady.Low), Open: steady.Open}
}
