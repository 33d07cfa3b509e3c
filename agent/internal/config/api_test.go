package config

import (
	"net/netip"
	"strings"
	"testing"
)

func TestOnlyLoopbackIsListenedOn(t *testing.T) {
	for written, want := range map[string]string{
		`8000`: "127.0.0.1:8000", `":8000"`: "127.0.0.1:8000", `" http://LocalHost:8000/ "`: "127.0.0.1:8000", `"[::1]:80"`: "[::1]:80", `""`: "",
	} {
		if c, err := parse([]byte("api.listen = " + written)); err != nil || c.API.Listen != want {
			t.Errorf("%s: got %q, %v", written, c.API.Listen, err)
		}
	}
	for written, want := range map[string]string{
		`"0.0.0.0:8000"`: "other machines", `"[::]:8000"`: "other machines", `"hub:8000"`: "such as", `70000`: "such as", `true`: "such as",
	} {
		if _, err := parse([]byte("[api]\nlisten = " + written)); err == nil || !strings.Contains(err.Error(), "line 2") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", written, err)
		}
	}
}

func FuzzLoopback(f *testing.F) {
	f.Add("localhost:8000")
	f.Fuzz(func(t *testing.T, written string) {
		if address, _ := Loopback(written); address != "" && !netip.MustParseAddrPort(address).Addr().IsLoopback() {
			t.Errorf("accepted %s", address)
		}
	})
}
