package fallback

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"edged/agent/internal/config"
)

func TestNewsOfTheRemoteHoldsNeitherItsKeyNorWhatItEchoes(t *testing.T) {
	d := newDevice(t, config.Fallback{Remote: serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.HasSuffix(r.URL.Path, "/good") {
			return
		}
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n%s\r\n\r\n", body)
			_ = conn.Close()
		}
	}) + "/MARKED"})
	news := make(chan string, 2)
	d.chain.Notify = func(_, message string) { news <- message }
	d.code.Store(http.StatusServiceUnavailable)
	d.expect("/good", "MARKED", "200 remote")
	d.expect("/broken", "MARKED", refused)
	for _, want := range []string{"sending requests to http://127.0.0.1:", "malformed MIME header"} {
		if got := <-news; !strings.Contains(got, want) || strings.Contains(got, "MARKED") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
