package config

import (
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"edged/internal/human"
	"edged/internal/tomlfile"
)

const (
	defaultTrial = 5 * time.Minute
	leastRate    = 1000
	mostRate     = 1e12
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

// perSecond are the ways that a rate may end, with what its size is divided by to give bytes.
var perSecond = []struct {
	suffix  string
	divisor int64
}{{"bit/s", 8}, {"bps", 8}, {"b/s", 1}, {"b", 1}}

// parseRate returns bytes a second, or zero. Only "bit/s" and "bps" mean bits.
func parseRate(text string) int64 {
	for _, unit := range perSecond {
		amount, found := strings.CutSuffix(strings.ToLower(text), unit.suffix)
		if !found {
			continue
		}
		size, err := human.ParseBytes(amount + "b")
		if err != nil {
			return 0
		}
		return min(size/unit.divisor, mostRate)
	}
	return 0
}
