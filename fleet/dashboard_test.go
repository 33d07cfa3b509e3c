package fleet

import (
	"net/http"
	"strings"
	"testing"
)

func (b *browser) wantPage(path string, status int, texts ...string) string {
	b.t.Helper()
	page := b.ask("GET "+path, "", status)
	for _, text := range append(texts, "<main") {
		if !strings.Contains(page, text) {
			b.t.Errorf("%s lacks %q:\n%s", path, text, page)
		}
	}
	return page
}

func signedIn(t *testing.T, c *Client) (b *browser, link string) {
	link, err := c.DashboardLink(t.Context())
	must(t, err)
	b = newBrowser(t, c)
	b.ask("POST /v1/session", `{"token":"<`+link+`>"}`, http.StatusOK)
	return b, link
}

func TestASignInLinkWorksWholeAndOnlyOnceButLocksNobodyOut(t *testing.T) {
	c, _ := serve(t, recordedFleet(t, ""))
	b, link := signedIn(t, c)
	b.ask("POST /v1/session", `{"token":"`+link+`"}`, http.StatusOK)
	b.wantPage("/sign-in", http.StatusOK, "data-signed-in")
	b.ask("POST /v1/session", `{"token":"mistyped"}`, http.StatusUnauthorized)
	newBrowser(t, c).ask("POST /v1/session", `{"token":"`+link+`"}`, http.StatusUnauthorized)

	token, err := c.Grant(t.Context(), "vera", "viewer")
	must(t, err)
	b.ask("POST /v1/session", `{"token":"`+token+`"}`, http.StatusOK)
	must(t, c.Revoke(t.Context(), "vera"))
	b.wantPage("/", http.StatusOK, "You were signed out")
}

func TestWhatIsNotThereHasAPage(t *testing.T) {
	c, _ := serve(t, recordedFleet(t, ""))
	b, _ := signedIn(t, c)
	for _, path := range []string{"/nope", "/devices/", "/devices/nope", "/rollouts/nope", "/static/nope.js"} {
		b.wantPage(path, http.StatusNotFound, "Back to the fleet", "Sign out")
	}
	newBrowser(t, c).wantPage("/nope", http.StatusNotFound, "Back to the fleet")
	b.ask("GET /v1/session", "", http.StatusMethodNotAllowed)

	devices, err := c.DevicesWhere(t.Context(), "name=alpha")
	must(t, err)
	id := devices[0].ID
	b.wantPage("/devices/"+id, http.StatusOK, "Edit labels", "site=north", "Remove alpha?", "over the minute before the latest request")
	b.ask("POST /v1/labels", `{"device":"`+id+`","labels":{"site":""}}`, http.StatusOK)
	b.ask("DELETE /v1/devices/"+id, "", http.StatusOK)
	b.wantPage("/devices/"+id, http.StatusGone, "alpha was removed")
	entries, err := c.Audit(t.Context(), "device.", 2)
	if must(t, err); entries[0].Subject != "alpha" || entries[1].Subject != "alpha" {
		t.Errorf("the audit log has %+v", entries)
	}
}

func TestSearchesExplainSelectorsAndTakeWordsInAnyOrder(t *testing.T) {
	c, _ := serve(t, recordedFleet(t, ""))
	b, _ := signedIn(t, c)
	b.wantPage("/?q=memory>1MB,site=north", http.StatusOK, ">alpha<")
	b.wantPage("/?q=sight=north", http.StatusOK, "No device has the label &#34;sight&#34;")
	b.wantPage("/?q=site=north+name=alpha", http.StatusOK, "join conditions with commas")
	b.wantPage("/audit?q="+strings.Repeat("a+", 65), http.StatusOK, "limited to 64 words")

	token, err := c.Grant(t.Context(), "vera", "viewer")
	must(t, err)
	for _, id := range []string{"2", "4"} {
		b.ask("POST /v1/rollouts/"+id+"/pause", "", http.StatusForbidden, "Authorization: Bearer "+token)
	}
	for search, subjects := range map[string]string{
		"paused VERA": "rollout 4,rollout 2,", "Refused: vera": "rollout 4,rollout 2,", "vera rollout 2": "rollout 2,", `"paused vera"`: "", "vera 100%": "",
	} {
		entries, err := c.Audit(t.Context(), search, 10)
		must(t, err)
		got := ""
		for _, e := range entries {
			got += e.Subject + ","
		}
		if got != subjects {
			t.Errorf("%q found %q, want %q", search, got, subjects)
		}
	}
}
