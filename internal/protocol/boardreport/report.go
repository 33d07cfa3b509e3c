// Package boardreport is what 'edged report --json' writes: one board's measurements, and nothing about its owner.
package boardreport

import "slices"

// Version is that of the format. A new field needs no new version.
const Version = 1

// Report is one run of 'edged report'.
type Report struct {
	// Edged is the version of the program that measured.
	Edged   string  `json:"edged"`
	Seconds float64 `json:"seconds"`
	// Interrupted reports that a signal, or the daemon for the sake of what it serves, ended the run early.
	Interrupted bool `json:"interrupted,omitempty"`
	// ModelsRevision is that of the generated models, and SmallModels reports that their small forms ran.
	ModelsRevision int  `json:"models_revision"`
	SmallModels    bool `json:"small_models,omitempty"`

	Findings []Finding `json:"findings"`
	Board    Board     `json:"board"`
	Sensors  Sensors   `json:"sensors"`
	Backends []Backend `json:"backends"`
	Runs     []Run     `json:"runs"`
	Choices  []Choice  `json:"choices"`
	Heat     Heat      `json:"heat"`
}

// The severities of a finding.
const (
	Failure = "failure"
	Warning = "warning"
	Note    = "note"
)

// Finding is something that a reader should know before the figures.
type Finding struct {
	Severity string `json:"severity"`
	Text     string `json:"text"`
}

// Warn adds a finding as the first of the warnings.
func (r *Report) Warn(text string) {
	r.Findings = slices.Insert(r.Findings, r.Failures(), Finding{Severity: Warning, Text: text})
}

// Board is the hardware and its system.
type Board struct {
	Name         string `json:"name,omitempty"`
	Architecture string `json:"architecture"`
	Processor    string `json:"processor,omitempty"`
	Cores        int    `json:"cores"`
	System       string `json:"system,omitempty"`
	Kernel       string `json:"kernel,omitempty"`
	// MemoryBytes and AvailableBytes are within any control group's limit.
	MemoryBytes    int64 `json:"memory_bytes"`
	AvailableBytes int64 `json:"available_bytes"`
	// Emulated reports that the program ran under an emulator, so that its times say nothing of a real board.
	Emulated bool `json:"emulated,omitempty"`
	// DaemonRunning reports that a daemon shared the board while it was measured.
	DaemonRunning bool `json:"daemon_running,omitempty"`
	OnBattery     bool `json:"on_battery,omitempty"`
}

// Sensors is what the board said of itself before any load.
type Sensors struct {
	Temperatures []Temperature `json:"temperatures"`
	// PowerSensor is the kind of sensor that gives Watts and every figure of energy, if there is one.
	PowerSensor    string   `json:"power_sensor,omitempty"`
	Watts          *float64 `json:"watts,omitempty"`
	BatteryPercent *float64 `json:"battery_percent,omitempty"`
	GPUPercent     *float64 `json:"gpu_percent,omitempty"`
	Throttled      bool     `json:"throttled,omitempty"`
	// Ignored says which sensors and trip points were not believed, and why.
	Ignored []string `json:"ignored"`
}

// Temperature is one sensor, and the point at which the board throttles by it.
type Temperature struct {
	Name      string  `json:"name"`
	Celsius   float64 `json:"celsius"`
	ThrottleC float64 `json:"throttle_c"`
}

// The back ends.
const (
	CPU    = "cpu"
	Vulkan = "vulkan"
)

// Backend is one place where models can run.
type Backend struct {
	Name   string `json:"name"`
	Device string `json:"device,omitempty"`
	// Details are the driver's version, features and limits, for people to read.
	Details []string `json:"details,omitempty"`
	// Software reports a Vulkan driver that computes on the CPU.
	Software bool `json:"software,omitempty"`
	// Unavailable says why nothing can run here.
	Unavailable string `json:"unavailable,omitempty"`
}

// The kinds of model.
const (
	Dense     = "dense"     // a residual network of 3×3 convolutions
	Depthwise = "depthwise" // inverted residual blocks, as in MobileNetV2
	Encoder   = "encoder"   // a transformer encoder
	Language  = "language"  // a decoder, in GGUF
)

// The formats of a model's file. A language model has FP16 and the last three; the others have the first three.
const (
	FP32 = "fp32"
	FP16 = "fp16"
	Int8 = "int8"
	Q8_0 = "Q8_0"
	Q4_K = "Q4_K"
	Q4_0 = "Q4_0"
)

// The outcomes of a run.
const (
	Right    = "right"     // its answer is within the tolerance of the reference
	Wrong    = "wrong"     // its answer is not
	Failed   = "failed"    // the engine returned an error
	Crashed  = "crashed"   // its process died
	TimedOut = "timed_out" // its process was killed at a time limit
	Skipped  = "skipped"   // it was not tried, or was stopped for heat
)

// Run is one generated model, in one format, on one back end.
type Run struct {
	Backend string `json:"backend"`
	Kind    string `json:"kind"`
	Format  string `json:"format"`
	Outcome string `json:"outcome"`
	// Detail explains any outcome but Right.
	Detail string `json:"detail,omitempty"`
	// Precision is what the back end chose to compute in, "fp32" or "fp16", as it would in the daemon.
	Precision string `json:"precision,omitempty"`
	// Forced reports an extra run, in the precision that the back end would not have chosen.
	Forced bool `json:"forced,omitempty"`

	// Error is the largest difference from the reference, as a share of the reference's root mean square.
	Error     float64 `json:"error"`
	Tolerance float64 `json:"tolerance"`

	// CompileSeconds is how much longer loading and the first answer took than a later answer, with empty caches.
	CompileSeconds float64 `json:"compile_seconds"`
	// Pipelines counts the shaders that the driver compiled, of which SlowestPipeline took the longest.
	Pipelines              int     `json:"pipelines,omitempty"`
	SlowestPipeline        string  `json:"slowest_pipeline,omitempty"`
	SlowestPipelineSeconds float64 `json:"slowest_pipeline_seconds,omitempty"`
	// Work is that of one answer, or of one generated token.
	Work
	// Prompt is that of one token of a language model's prompt.
	Prompt *Work `json:"prompt,omitempty"`

	// WeightBytes is the size of the model's file.
	WeightBytes int64 `json:"weight_bytes"`
	// HostBytes and GPUBytes are what the loaded model took, apart from what a driver keeps for itself.
	HostBytes int64 `json:"host_bytes"`
	GPUBytes  int64 `json:"gpu_bytes"`
	// PeakBytes is the most resident memory that the whole process had, and FitBytes is what 'edged fit' estimates.
	PeakBytes int64 `json:"peak_bytes,omitempty"`
	FitBytes  int64 `json:"fit_bytes,omitempty"`
}

// Work is an amount of computing, and what it cost.
type Work struct {
	MultiplyAdds int64 `json:"multiply_adds"`
	// Seconds is the median time, or zero if it was not measured.
	Seconds float64 `json:"seconds"`
	// BestSeconds is the time in the quickest slice of the timing, which other work disturbed least.
	BestSeconds float64 `json:"best_seconds,omitempty"`
	// Joules is what the power sensor counted meanwhile, or zero if there is none.
	Joules float64 `json:"joules,omitempty"`
}

// Choice is the back end that "auto" takes for one model.
type Choice struct {
	Kind    string `json:"kind"`
	Format  string `json:"format"`
	Backend string `json:"backend"`
	Reason  string `json:"reason,omitempty"`
}

// Timed returns a run that was right and has a time.
func (r *Report) Timed(backend, kind, format string) (Run, bool) {
	i := slices.IndexFunc(r.Runs, func(run Run) bool {
		return run.Backend == backend && run.Kind == kind && run.Format == format && !run.Forced && run.Outcome == Right && run.Seconds > 0
	})
	if i < 0 {
		return Run{}, false
	}
	return r.Runs[i], true
}

// Serving returns the timed run on the back end that "auto" takes for a model. Where the report has no choice
// for that format, it goes by the rule of "auto": the faster serves, but never a software driver.
func (r *Report) Serving(kind, format string) (Run, bool) {
	for _, choice := range r.Choices {
		if choice.Kind == kind && choice.Format == format {
			return r.Timed(choice.Backend, kind, format)
		}
	}
	onCPU, hasCPU := r.Timed(CPU, kind, format)
	onGPU, hasGPU := r.Timed(Vulkan, kind, format)
	isSoftware := slices.ContainsFunc(r.Backends, func(b Backend) bool { return b.Software })
	if hasCPU && hasGPU && !isSoftware && onGPU.Seconds < onCPU.Seconds {
		return onGPU, true
	}
	return onCPU, hasCPU
}
