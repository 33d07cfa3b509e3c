package config

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"edged/internal/tomlfile"
)

const (
	defaultTrial = 5 * time.Minute
	leastRate    = 1000
)

// Updates is the [updates] table.
type Updates struct {
	Trial      time.Duration
	MaxRate    int64 // bytes a second; zero is no cap
	Mirror     string
	DropFolder string // empty for the one in the state folder
}

func readUpdates(t *tomlfile.Table) Updates {
	u := Updates{Trial: t.Duration("trial", defaultTrial, 0, 30*24*time.Hour), Mirror: t.String("mirror", ""), DropFolder: t.String("drop_folder", "")}
	if text := t.String("max_rate", ""); text != "" {
		if u.MaxRate = parseRate(text); u.MaxRate < leastRate {
			t.Refuse("max_rate", `is %.40q: give a rate of at least 1 kB/s, such as "500 kB/s" or "4 Mbit/s"`, text)
		}
	}
	if address, err := url.Parse(u.Mirror); u.Mirror != "" && (err != nil || address.Scheme != "https" || address.Host == "" || strings.ContainsAny(u.Mirror, "?#")) {
		t.Refuse("mirror", `must be the https address of a folder, such as "https://cdn.example.com/repository"`)
	}
	if u.DropFolder != "" && !filepath.IsAbs(u.DropFolder) {
		t.Refuse("drop_folder", "must be a full path, starting with /")
	}
	return u
}

var ratePattern = regexp.MustCompile(`^(\d{1,12}(?:\.\d+)?)\s*([kmg]?)(i?)(bit/s|bps|b/s|b)$`)

// parseRate returns bytes a second, or zero. Only "bit/s" and "bps" mean bits.
func parseRate(text string) int64 {
	parts := ratePattern.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return 0
	}
	rate, _ := strconv.ParseFloat(parts[1], 64) // the pattern has checked it
	step := 1000.0
	if parts[3] != "" {
		step = 1024
	}
	for range map[string]int{"k": 1, "m": 2, "g": 3}[parts[2]] {
		rate *= step
	}
	if parts[4] == "bit/s" || parts[4] == "bps" {
		rate /= 8
	}
	return int64(min(rate, 1e12))
}
