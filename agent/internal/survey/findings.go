package survey

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"edged/agent/internal/redact"
	"edged/internal/human"
	"edged/internal/protocol/boardreport"
)

const (
	slowPipelineSeconds = 5
	// auto has chosen badly if the other back end is this many times as fast.
	clearlyFaster = 1.3
	mostTextRunes = 600
)

func (s *survey) find(severity, format string, args ...any) {
	s.report.Findings = append(s.report.Findings, boardreport.Finding{Severity: severity, Text: fmt.Sprintf(format, args...)})
}

// conclude puts the runs in the order of a table, and the findings in that of their gravity.
func (s *survey) conclude() {
	r := s.report
	kinds := []string{boardreport.Dense, boardreport.Depthwise, boardreport.Encoder, boardreport.Language}
	formats := []string{boardreport.FP32, boardreport.FP16, boardreport.Int8, boardreport.Q8_0, boardreport.Q4_K, boardreport.Q4_0}
	slices.SortStableFunc(r.Runs, func(a, b boardreport.Run) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), slices.Index(formats, a.Format)-slices.Index(formats, b.Format))
	})
	s.judgeRuns()
	s.judgeCompiles()
	s.judgeChoices()
	s.judgeFit()
	s.judgeSensors()
	s.noteConditions()
	severities := []string{boardreport.Failure, boardreport.Warning, boardreport.Note}
	slices.SortStableFunc(r.Findings, func(a, b boardreport.Finding) int {
		return slices.Index(severities, a.Severity) - slices.Index(severities, b.Severity)
	})
}

// judgeRuns makes one finding of the runs that met the same fate.
func (s *survey) judgeRuns() {
	type fate struct{ backend, outcome, detail string }
	var fates []fate
	names := map[fate][]string{}
	for _, run := range s.report.Runs {
		f := fate{run.Backend, run.Outcome, run.Detail}
		if run.Outcome == boardreport.Right || run.Outcome == boardreport.Skipped {
			f = fate{outcome: boardreport.Skipped, detail: run.Detail}
		}
		if names[f] == nil && f.detail != "" {
			fates = append(fates, f)
		}
		names[f] = append(names[f], run.Kind+" in "+run.Format)
	}
	for _, f := range fates {
		which := strings.Join(slices.Compact(names[f]), ", ")
		switch {
		case f.detail == errOutOfTime.Error():
			s.find(boardreport.Warning, "%d of %d runs were skipped or cut short for lack of time. A longer --duration would finish them.", len(names[f]), len(s.report.Runs))
		case f.outcome == boardreport.Skipped:
			s.find(boardreport.Warning, "%d of %d runs were not finished: %s.", len(names[f]), len(s.report.Runs), f.detail)
		case f.outcome == boardreport.TimedOut && f.backend == boardreport.Vulkan && s.gpu().Software:
			s.find(boardreport.Warning, "On the software driver, %s took too long: %s.", which, f.detail)
		default:
			s.find(boardreport.Failure, "On %s, %s failed: %s.", f.backend, which, f.detail)
		}
	}
}

func (s *survey) judgeCompiles() {
	slowest := slices.MaxFunc(s.report.Runs, func(a, b boardreport.Run) int {
		return cmp.Compare(a.SlowestPipelineSeconds, b.SlowestPipelineSeconds)
	})
	if slowest.SlowestPipelineSeconds > slowPipelineSeconds && !s.report.Board.Emulated {
		s.find(boardreport.Warning, "The driver took %.0f s to compile one pipeline, %s, for %s in %s. None should take over %d s.",
			slowest.SlowestPipelineSeconds, slowest.SlowestPipeline, slowest.Kind, slowest.Format, slowPipelineSeconds)
	}
}

func (s *survey) judgeChoices() {
	var poor []string
	for _, choice := range s.report.Choices {
		other := map[string]string{boardreport.CPU: boardreport.Vulkan, boardreport.Vulkan: boardreport.CPU}[choice.Backend]
		taken, hasTaken := s.report.Timed(choice.Backend, choice.Kind, choice.Format)
		left, hasLeft := s.report.Timed(other, choice.Kind, choice.Format)
		if hasTaken && hasLeft && !s.gpu().Software && taken.Seconds > clearlyFaster*left.Seconds {
			poor = append(poor, fmt.Sprintf("%s in %s (%s is %.1f times as fast)", choice.Kind, choice.Format, other, taken.Seconds/left.Seconds))
		}
	}
	if poor != nil {
		s.find(boardreport.Warning, "auto takes the slower back end for %s.", strings.Join(poor, ", "))
	}
}

func (s *survey) judgeFit() {
	const leastShare = 0.9
	share := func(run boardreport.Run) float64 { return float64(run.FitBytes) / float64(run.PeakBytes) }
	under := slices.DeleteFunc(slices.Clone(s.report.Runs), func(run boardreport.Run) bool { return run.PeakBytes == 0 || share(run) >= leastShare })
	if len(under) == 0 || s.report.Board.Emulated { // an emulator's own memory would count
		return
	}
	worst := slices.MinFunc(under, func(a, b boardreport.Run) int { return cmp.Compare(share(a), share(b)) })
	s.find(boardreport.Warning, "'edged fit' is more than 10%% too low for %d of the runs. At worst it says %s, where %s in %s took %s on %s.",
		len(under), human.Bytes(worst.FitBytes), worst.Kind, worst.Format, human.Bytes(worst.PeakBytes), worst.Backend)
}

func (s *survey) judgeSensors() {
	heat := s.report.Heat
	switch {
	case heat.Outcome == boardreport.HeatNoSensor:
		s.find(boardreport.Warning, "No temperature sensor answers, so edged cannot manage this board's heat. The report worked for at most %.0f s in any %.0f s.", blindWork, blindWindow)
	case heat.Outcome == boardreport.HeatFailed:
		s.find(boardreport.Failure, "The heat run failed: %s.", heat.Detail)
	case heat.Outcome == boardreport.HeatSensorLost, heat.Outcome == boardreport.HeatTooHot:
		s.find(boardreport.Warning, "The heat run was called off: %s.", heat.Detail)
	case s.hasLostSensor(s.now()):
		s.find(boardreport.Warning, "A temperature sensor stopped answering.")
	}
	if s.restedSeconds > s.now()/4 && !s.isBlind(s.now()) {
		s.find(boardreport.Note, "The report rested for %.0f of its %.0f s, to keep the board short of its limit.", s.restedSeconds, s.now())
	}
	if heat.LastRate < 0.85*heat.FirstRate {
		s.find(boardreport.Warning, "The rate fell by %.0f%% during the heat run, so the short runs' times may be better than the board can keep up.", 100*(1-heat.LastRate/heat.FirstRate))
	}
	switch {
	case s.sawUnderVoltage:
		s.find(boardreport.Warning, "The board's voltage was too low, which slows it. Use a stronger power supply.")
	case s.report.Sensors.Throttled:
		s.find(boardreport.Warning, "The board said that it was throttling before any load, so it may be faster than it was here.")
	case s.sawThrottling:
		s.find(boardreport.Warning, "The board said that it was throttling under load, and the report rested whenever it did.")
	}
	if s.reading.FirmwareUnread {
		s.find(boardreport.Warning, "The Raspberry Pi's firmware could not be asked about throttling and power. Run this with sudo, or as a member of the group video.")
	}
}

func (s *survey) noteConditions() {
	r := s.report
	if r.Board.Emulated {
		s.find(boardreport.Warning, "edged ran under an emulator, so these times say nothing of a real board.")
	}
	if s.options.SysfsRoot != "/sys" {
		s.find(boardreport.Note, "The board's name and sensors come from --sysfs-root, and may not be real.")
	}
	if r.Board.DaemonRunning {
		s.find(boardreport.Note, "A daemon was running. It was left alone and had priority, so any requests that it served slowed these runs.")
	}
	if r.Board.OnBattery {
		s.find(boardreport.Note, "The board was on battery, where it may run slower.")
	}
	if s.gpu().Software {
		s.find(boardreport.Note, "The Vulkan driver is software. It checks the shaders, but auto never serves on it.")
	}
	if r.SmallModels {
		s.find(boardreport.Note, "The small forms of the models ran, as they do on a slow board, with a --duration under 2m, or with little memory or disk free.")
	}
}

// redactAll cleans every text that came from outside edged, or may quote one that did.
func redactAll(r *boardreport.Report, redactor *redact.Redactor) {
	texts := []*string{&r.Board.Name, &r.Board.Processor, &r.Board.System, &r.Heat.Sensor, &r.Heat.Detail}
	for i := range r.Findings {
		texts = append(texts, &r.Findings[i].Text)
	}
	for i := range r.Sensors.Temperatures {
		texts = append(texts, &r.Sensors.Temperatures[i].Name)
	}
	for i := range r.Sensors.Ignored {
		texts = append(texts, &r.Sensors.Ignored[i])
	}
	for i := range r.Backends {
		texts = append(texts, &r.Backends[i].Device, &r.Backends[i].Unavailable)
		for j := range r.Backends[i].Details {
			texts = append(texts, &r.Backends[i].Details[j])
		}
	}
	for i := range r.Runs {
		texts = append(texts, &r.Runs[i].Detail)
	}
	for i := range r.Choices {
		texts = append(texts, &r.Choices[i].Reason)
	}
	for _, text := range texts {
		// Cutting comes last, since half of a name would no longer be recognised.
		*text = fmt.Sprintf("%.*s", mostTextRunes, redactor.Text(*text))
	}
}
