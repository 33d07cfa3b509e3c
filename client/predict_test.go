package client

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestTruncatedIsReadInBothItsForms(t *testing.T) {
	for field, want := range map[string]Prediction{
		`"truncated":true`:  {MoreDetections: true},
		`"truncated":[0,2]`: {Truncated: []int{0, 2}},
		`"tokens":3`:        {},
	} {
		c, _, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"model":"m","variant":"v",`+field+`}`)
		})
		got, err := c.Predict(t.Context(), "m", []byte("image"))
		if err != nil || got.Variant != "v" || got.MoreDetections != want.MoreDetections || !slices.Equal(got.Truncated, want.Truncated) {
			t.Fatalf("%s: got %+v, %v", field, got, err)
		}
		again, err := json.Marshal(got)
		if err != nil || !strings.Contains(string(again), field) {
			t.Errorf("%s: wrote %s, %v", field, again, err)
		}
	}
}
