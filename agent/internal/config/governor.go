package config

import (
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"edged/internal/protocol"
	"edged/internal/tomlfile"
)

// Governor is the settings of how models run, and of what answers when they cannot.
type Governor struct {
	StepUpEvery       time.Duration // zero lets models mix their variants
	Pacing            bool
	LowBatteryPercent float64 // zero ignores the battery
	LimitW            float64 // zero is no power budget
	Precision         string
	GPUBudget         int64 // bytes for each variant; zero for what the driver has free
	Fallback          Fallback
}

// Fallback is the [fallback] table. Its zero value has none.
type Fallback struct {
	CacheBytes      int
	Remote          string // a URL with no trailing slash
	RemoteTokenFile string
	RemoteTimeout   time.Duration
}

// readGovernor takes the [thermal] table that its caller has begun to read.
func readGovernor(top, thermal *tomlfile.Table) Governor {
	engine := top.Table("engine")
	return Governor{
		StepUpEvery:       thermal.Duration("step_up_every", 0, time.Second, time.Hour),
		Pacing:            thermal.Bool("pacing", true),
		LowBatteryPercent: top.Table("battery").Number("low_percent", 20, 0, 100),
		LimitW:            top.Table("power").Number("limit_w", 0, protocol.LeastLimitW, protocol.MostLimitW),
		Precision:         engine.Choice("precision", "auto", "fp32", "fp16"),
		GPUBudget:         int64(engine.Int("gpu_budget_mib", 0, 0, 1<<20)) << 20,
		Fallback:          readFallback(top.Table("fallback")),
	}
}

func readFallback(t *tomlfile.Table) Fallback {
	f := Fallback{
		CacheBytes:      t.Int("cache_mib", 0, 0, 1024) << 20,
		Remote:          strings.TrimRight(strings.TrimSpace(t.String("remote", "")), "/"),
		RemoteTokenFile: t.String("remote_token_file", ""),
		RemoteTimeout:   t.Duration("remote_timeout", 10*time.Second, 10*time.Millisecond, 10*time.Minute),
	}
	if f.RemoteTokenFile != "" && !filepath.IsAbs(f.RemoteTokenFile) {
		t.Refuse("remote_token_file", "must name a file: give its whole path, starting with /")
	}
	if f.Remote == "" {
		return f
	}
	switch u, err := url.Parse(f.Remote); {
	case err == nil && u.User != nil:
		t.Refuse("remote", "holds a password, which would be shown in the status: use remote_token_file")
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || strings.ContainsAny(f.Remote, "?#"):
		t.Refuse("remote", `cannot be used: use an address such as "https://models.example.com", with no ? or #`)
	case u.Scheme == "http" && !isLoopback(u.Hostname()):
		t.Refuse("remote", "would send the apps' data unencrypted: use https, or a tunnel on 127.0.0.1")
	}
	return f
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
