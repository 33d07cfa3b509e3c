package redact

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyTheSchemeAndHostOfAURLAreKept(t *testing.T) {
	for text, want := range map[string]string{
		"no address, a/b@c": "no address, a/b@c",
		`Get "https://me:pw@cdn.example.com/a?sig=1": EOF`:   `Get "https://cdn.example.com": EOF`,
		"to https://key@[::1]:8443/key, since it is hot":     "to https://[::1]:8443, since it is hot",
		"postgres://me:p/w@d@db/fleet and http://hub#key.":   "postgres://db and http://hub.",
		`error="Get \"https://cdn.example.com/key\": reset"`: `error="Get \"https://cdn.example.com": reset"`,
	} {
		if got := URLs(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
	if got := Address(` https://hub.example.com/a "key `); got != "https://hub.example.com" {
		t.Errorf("got %s", got)
	}
}

func TestATraceKeepsItsPlacesAndLosesItsMemory(t *testing.T) {
	for line, want := range map[string]string{
		"edged/task.(*Job).Run(0xc000123, {0x41424344, 0x6?, ...}, _)": "edged/task.(*Job).Run(...)",
		"r12    0x4142434445":       "",
		"\ttask/task.go:7 +0x1d":    "\ttask/task.go:7 +0x1d",
		"panic: index out of range": "panic: index out of range",
	} {
		if got := TraceLine(line); got != want {
			t.Errorf("%q became %q, want %q", line, got, want)
		}
	}
}

func TestAnHTTPErrorKeepsItsCauseAndNothingThatWasSent(t *testing.T) {
	refused := &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	if got := HTTPError(&url.Error{Op: "Get", URL: "https://cdn/key", Err: refused}); !errors.Is(got, refused) || strings.Contains(got.Error(), "key") {
		t.Errorf("got %v", got)
	}
	if got := HTTPError(fmt.Errorf("malformed HTTP response %q", `a "prompt"`)); got.Error() != `malformed HTTP response "…"` {
		t.Errorf("got %v", got)
	}
}

func FuzzSecrets(f *testing.F) {
	f.Add(`before "`, "p@ss/word")
	f.Fuzz(func(t *testing.T, around, secret string) {
		const mark = "\u2603"
		around = strings.ReplaceAll(around, mark, "")
		address := url.URL{Scheme: "https", User: url.UserPassword("me", secret), Host: "hub", RawQuery: "key=" + mark}
		if got := URLs(around + " " + address.String() + " " + around); strings.Contains(got, mark) {
			t.Errorf("got %q", got)
		}
		if got := Quoted(fmt.Sprintf("got %q", secret+mark)); got != `got "…"` {
			t.Errorf("got %q", got)
		}
		TraceLine(around)
	})
}
