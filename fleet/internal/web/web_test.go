package web

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/fleet/internal/api"
	"edged/internal/testenv"
)

func TestEveryRouteIsDocumentedAndEveryChangeNeedsAnOperator(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs/reference/controller-api.md"))
	if err != nil {
		t.Fatal(err)
	}
	ownBusiness := []string{"/v1/enroll", "/v1/certificate", "/v1/tickets", "/v1/session"}
	for _, r := range new(Server).routes() {
		who := map[string]string{"": "anyone", api.Viewer: "viewer", api.Operator: "operator"}[r.access.role]
		if row := "| `" + r.pattern + "` | " + who + " |"; !strings.Contains(string(manual), row) {
			t.Errorf("docs/reference/controller-api.md lacks the row %s", row)
		}
		if method, path, _ := strings.Cut(r.pattern, " "); !slices.Contains(ownBusiness, path) && (r.access.role == "" || method != http.MethodGet && r.access.role != api.Operator) {
			t.Errorf("%s is open to %s", r.pattern, who)
		}
	}
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for from, want := range map[string]int{"127.0.0.1:1": http.StatusNotFound, "[::1]:1": http.StatusNotFound, "192.0.2.1:1": http.StatusBadRequest, "192.0.2.1:443": http.StatusNotFound} {
		req, answer := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		if req.RemoteAddr = from; strings.HasSuffix(from, ":443") {
			req.TLS = &tls.ConnectionState{}
		}
		if RequireTLS(http.NotFoundHandler()).ServeHTTP(answer, req); answer.Code != want {
			t.Errorf("%s got %d, want %d", from, answer.Code, want)
		}
	}
}

func TestABrowserGetsWordsAndAScriptJSONWhileNoControllerLeads(t *testing.T) {
	for accept, want := range map[string]string{"text/html,*/*": "This page cannot be shown yet", "*/*": `{"error":"no leader"}`} {
		req, answer := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		req.Header.Set("Accept", accept)
		unavailable(answer, req, withStatus{errors.New("no leader"), http.StatusServiceUnavailable})
		if answer.Code != http.StatusServiceUnavailable || !strings.HasPrefix(answer.Body.String(), want) {
			t.Errorf("%s got %d: %s", accept, answer.Code, answer.Body)
		}
	}
}
