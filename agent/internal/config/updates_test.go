package config

import (
	"strings"
	"testing"
)

func TestRatesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]int64{"500 kB/s": 500_000, "2MB/s": 2e6, "1.5 MiB/s": 3 << 19, "4 Mbit/s": 500_000, "8mbps": 1e6, "1 GB": 1e9} {
		if c, err := parse([]byte("updates.max_rate = ' " + text + "'")); err != nil || c.Updates.MaxRate != want {
			t.Errorf("%q is %d: %v", text, c.Updates.MaxRate, err)
		}
	}
	for line, complaint := range map[string]string{
		"max_rate = 'fast'": "500 kB/s", "max_rate = '1,5 MB/s'": "500 kB/s", "max_rate = '9 B/s'": "at least", "mirror = 'http://a/b'": "https", "drop_folder = 'usb'": "full path",
	} {
		if _, err := parse([]byte("[updates]\n" + line)); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s gave %v", line, err)
		}
	}
}

func FuzzParseRate(f *testing.F) {
	f.Add("999999999999.9 GiB/s")
	f.Fuzz(func(t *testing.T, text string) {
		if rate := parseRate(text); rate < 0 {
			t.Errorf("got %d", rate)
		}
	})
}
