package boardreport

// The ways in which a heat run ends.
const (
	HeatDone       = "done"        // the load ran for all its time
	HeatNearLimit  = "near_limit"  // the load was stopped short of the limit
	HeatThrottled  = "throttled"   // the board said that it was throttling
	HeatSensorLost = "sensor_lost" // the load was stopped when the sensor fell silent
	HeatFailed     = "failed"      // the load failed, or was interrupted
	HeatTooHot     = "too_hot"     // the board was too near its limit to start
	HeatNoSensor   = "no_sensor"   // nothing was run
	HeatSkipped    = "skipped"     // nothing was run, for want of time or of a back end that works
)

// Heat is a spell of full load between two of rest.
type Heat struct {
	Outcome string `json:"outcome"`
	Detail  string `json:"detail,omitempty"`

	Sensor string `json:"sensor,omitempty"`
	// ThrottleC is where the board throttles, and LimitC is what the governor would hold it under.
	ThrottleC float64 `json:"throttle_c,omitempty"`
	LimitC    float64 `json:"limit_c,omitempty"`
	PeakC     float64 `json:"peak_c,omitempty"`

	// The load is this run, repeated without a pause for LoadSeconds.
	Backend     string  `json:"backend,omitempty"`
	Kind        string  `json:"kind,omitempty"`
	Format      string  `json:"format,omitempty"`
	LoadSeconds float64 `json:"load_seconds,omitempty"`
	// FirstRate and LastRate are answers a second, in the first and last quarter of the load.
	FirstRate float64 `json:"first_rate,omitempty"`
	LastRate  float64 `json:"last_rate,omitempty"`
	// IdleWatts and LoadWatts are zero without a power sensor.
	IdleWatts float64 `json:"idle_watts,omitempty"`
	LoadWatts float64 `json:"load_watts,omitempty"`

	// Model is nil if the temperature did not follow the load clearly enough to fit one.
	Model   *Thermal `json:"model,omitempty"`
	Samples []Sample `json:"samples,omitempty"`
}

// Thermal models the sensor's reading as IdleC plus the sum of its nodes.
type Thermal struct {
	// IdleC is where the board settles at rest. A report cannot tell the air's part in it from the board's own.
	IdleC float64 `json:"idle_c"`
	// Nodes has one or two, the faster first.
	Nodes []Node `json:"nodes"`
	// DelaySeconds is how late the sensor shows a change, QuantumC its step, and NoiseC the deviation of what the model leaves.
	DelaySeconds float64 `json:"delay_seconds"`
	QuantumC     float64 `json:"quantum_c"`
	NoiseC       float64 `json:"noise_c"`

	// SteadyC is where full load would settle.
	SteadyC Estimate `json:"steady_c"`
	// SustainedRate is the answers a second that keep the board under its limit for good.
	SustainedRate Estimate `json:"sustained_rate"`
}

// Node is a part of the board that moves towards RiseC times the load, with the time constant Seconds.
type Node struct {
	RiseC   Estimate `json:"rise_c"`
	Seconds Estimate `json:"seconds"`
}

// Estimate is the value that fits best, and the range of those that fit about as well.
type Estimate struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
	// Open reports that the run was too short to close the range, whose end is then only that of the search.
	Open bool `json:"open,omitempty"`
}

// Sample is one reading of the sensor.
type Sample struct {
	Seconds float64 `json:"t"`
	Celsius float64 `json:"c"`
	// Load is the share of the time since the previous sample for which the load ran.
	Load float64 `json:"load"`
}
