package hub

import (
	"net/http"
	"reflect"
	"testing"
	"time"
)

func FuzzLogins(f *testing.F) {
	f.Add("[oauth-me]\nhf_token = a\nexpires_at = 1\n\n[b]\nhf_token = c\n")
	f.Fuzz(func(t *testing.T, text string) {
		if all := parseLogins(text); all != nil && !reflect.DeepEqual(parseLogins(all.String()), all) {
			t.Errorf("%q is rewritten as %q", text, all)
		}
	})
}

func TestARateLimitThatIsSpentSaysWhenToAskAgain(t *testing.T) {
	for header, want := range map[string]time.Duration{`"api";r=0;t=55`: 55 * time.Second, `"api";r=10;t=55`: 0} {
		if got := retryAfter(http.Header{"Ratelimit": {header}}); got != want {
			t.Errorf("%s: %v", header, got)
		}
	}
}
