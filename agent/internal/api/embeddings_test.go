package api

import (
	"fmt"
	"strings"
	"testing"

	"edged/task/embed"
)

func TestPostedTexts(t *testing.T) {
	const form, json = "application/x-www-form-urlencoded", "application/json; charset=utf-8"
	for _, c := range []struct{ kind, body, want string }{
		{"text/plain", `{"input": "a"}`, `["{\"input\": \"a\"}"]`},
		{form, "\ufeffa cat", `["a cat"]`},
		{form, "\ufeff" + `{"input": "a"}`, "byte order mark"},
		{json, "\xff\xfe{\x00}\x00", "UTF-8"},
		{form, "input=a+cat&truncate=true", "the body is a form"},
		{form, "e=mc2 is famous", `["e=mc2 is famous"]`},
		{"text/plain", "e=mc2", `["e=mc2"]`},
		{form, `["a", "b"]`, "cannot be a JSON array"},
		{form, "[1] A note", `["[1] A note"]`},
		{form, ` {"input": "a"}`, `["a"]`},
		{json, `{"input":  [ "a", "" ], "user": "me", "dimensions": null}`, `["a" ""]`},
		{json, `{"input": []}`, "missing or empty"},
		{json, `{}`, "missing or empty"},
		{json, `{"input": [["a"]]}`, "a list of texts"},
		{json, `{"input": [1, 2]}`, "Token IDs"},
		{json, `{"input": "a", "dimensions": 0}`, "from 1"},
		{json, `{"input": "a", "encoding_format": "hex"}`, `"float" or "base64"`},
		{json, `{"input": [` + strings.Repeat(`"",`, embed.MaxTexts) + `""]}`, "more than 2048"},
		{json, "a cat", "not JSON"},
		{json, `{"input": "a", "dimension": 8}`, "did you mean dimensions?"},
		{json, `{"text": "a"}`, "did you mean input?"},
		{json, `{"input": "a", "truncate_prompt_tokens": 8}`, "did you mean truncate?"},
		{json, `{"input": "a", "truncate": "END"}`, "truncate cannot be a JSON string"},
		{json, `{"input": "a", "input_type": "query"}`, "start each text with the prompt"},
		{json, `{"Input": "a: {b}", "input_type": null}`, `["a: {b}"]`},
		{json, `{"input": "a", "encoding_format": "base64"}`, "use /v1/embeddings"},
		{"image/png", "\x89PNG", "takes text"},
		{"text/plain", strings.Repeat("a", maxTextBytes+1), "4 MiB"},
	} {
		request, err := postedTexts(c.kind, []byte(c.body))
		if got := fmt.Sprintf("%q %v", request.Texts, err); !strings.Contains(got, c.want) || err != nil && statusCode(err)/100 != 4 {
			t.Errorf("%.40q: got %s, want %s", c.body, got, c.want)
		}
	}
}

func TestPredictTakesRawFramesAndThresholds(t *testing.T) {
	s := serve(t)
	for query, want := range map[string]string{
		"format=BGR&width=1&height=1&min_score=0.5": `200 "labels":[{"label":"b","index":2,"score":1}]}`,
		"format=rgb&width=1&height=1&top_k=1":       `200 "label":"r"`,
		"format=rgb&width=2&height=1":               "400 takes 6 bytes",
		"format=rgb&width=99999&height=1":           "413 too large",
		"format=rgb":                                "400 need their size",
		"min_score=NaN":                             "400 from 0 to 1",
	} {
		code, _, body := s.call("POST /v1/models/colour/predict?"+query, "\xff\x00\x00")
		if fmt.Sprint(code) != want[:3] || !strings.Contains(body, want[4:]) {
			t.Errorf("%s: got %d %s, want %s", query, code, body, want)
		}
	}
}

func FuzzPredictRequest(f *testing.F) {
	f.Add("format=nv12&width=2&height=2&min_score=0.5", "application/json", []byte(`{"input": ["a", "b"], "dimensions": 2}`))
	f.Add("top_k=1", "multipart/form-data; boundary=b", []byte("--b\r\nContent-Disposition: form-data; name=a; filename=a\r\n\r\ntext\r\n--b--"))
	f.Fuzz(func(t *testing.T, query, contentType string, body []byte) {
		for _, kind := range []string{"detect", "embed"} {
			r, err := decodePredict(kind, query, contentType, body)
			if err == nil && (min(r.TopK, r.Image.Width, r.Image.Height, r.Dimensions) < 0 || kind == "embed" && (len(r.Texts) == 0 || len(r.Texts) > embed.MaxTexts)) {
				t.Errorf("accepted %+v", r)
			}
		}
	})
}
