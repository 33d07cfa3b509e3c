package client

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
)

func TestADaemonWithoutAListDoesNotPassForHealthy(t *testing.T) {
	const others = `"problems":["torn"],"models":[{"name":"m","problem":"down"},{"name":"n"}],
		"fleet":{"problem":"no route","updates":[{"model":"m","version":"2","state":"failed","reason":"slow"},{"state":"serving"}]}`
	for answer, want := range map[string][]string{
		`{` + others + `}`:             {"torn", "m: down", "no route", "m 2 failed: slow"},
		`{"health":[],` + others + `}`: nil,
	} {
		daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) }))
		t.Cleanup(daemon.Close)
		c := NewTCP(daemon.Listener.Addr().String(), "")
		t.Cleanup(c.Close)
		status, err := c.Status(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, p := range status.Health {
			got = append(got, p.Text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
