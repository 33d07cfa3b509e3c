package api

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestNoSettingIsIgnored(t *testing.T) {
	s := serve(t)
	const frame, red = predict + "?format=rgb&width=1&height=1", "\xff\x00\x00"
	form := func(parts ...string) string {
		var body strings.Builder
		for i := 0; i < len(parts); i += 2 {
			fmt.Fprintf(&body, "--b\r\nContent-Disposition: form-data; name=%s\r\n\r\n%s\r\n", parts[i], parts[i+1])
		}
		return body.String() + "--b--\r\n"
	}
	const file = "image; filename=a.raw"
	sums := func(rest string) string {
		return `{"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [1, 2]}]` + rest + "}"
	}
	for _, c := range []struct{ line, body, want string }{
		{frame + "&conf=0.6", red, "400 did you mean min_score?"},
		{frame + "&topk=1", red, "400 did you mean top_k?"},
		{frame + "&iou=0.5", red, "400 model.toml"},
		{frame + "&dimensions=2", red, "400 use top_k, min_score"},
		{frame + "&min_score=50%", red, "400 cannot be read"},
		{frame + "&min_score=50%25", red, "400 from 0 to 1"},
		{frame + "&top_k=1;min_score=0.5", red, "400 cannot be read"},
		{frame + "&top_k=1&top_k=2", red, "400 give it once"},
		{frame + "&top_k=1&_=17", red, `200 "index":0,"score":1}]`},
		{predict + "?width=1", red, "400 need their format"},
		{frame, form("top_k", "1", file, red, "min_score", ""), `200 "index":0,"score":1}]`},
		{frame, form(file, red, "top_k", "1"), `200 "index":0,"score":1}]`},
		{frame, form(file, red, "confidence", "0.5"), "400 did you mean min_score?"},
		{frame, form(file, red, "b; filename=b.raw", red), "400 a second file"},
		{frame, strings.TrimSuffix(form(file, red, "top_k", "1"), "--b--\r\n"), "400 read the form"},
		{frame + "&top_k=2", form(file, red, "top_k", "1"), "400 give it once"},

		{inferSums + "?test_1=1", sums(`, "parameters": {"priority": 1, "timeout": 5}, "model_name": "sums", "id": "{\":"`), "200 sum"},
		{inferSums + "?top_k=1", sums(""), "400 in the body"},
		{inferSums, sums(`, "output": [{"name": "sum"}]`), "400 did you mean outputs?"},
		{inferSums, sums(`, "parameters": {"classification": 1}`), "400 parameters field"},
		{inferSums, sums(`, "parameters": {"sequence_id": 1}`), "400 keeps no state"},
		{inferSums, sums(`, "outputs": [{"name": "sum", "parameters": {}}, {"name": "ratio", "parameters": {"clasification": 1}}]`), "400 did you mean classification?"},
		{inferSums, input("[1, 2]", `"data": [1, 2], "parameters": {"shared_memory_region": "r"}`), "400 shared memory"},
		{"GET /v2/health/live?test_1=1", "", "200 live"},
		{"POST /v2/repository/index", `{"ready": true}`, "200 READY"},
		{"POST /v2/repository/index", `{"redy": true}`, "400 did you mean ready?"},
		{"GET /v1/events?since=3", "", "400 Last-Event-ID"},
		{"GET /v1/status?model=sums", "", "400 takes none"},
		{"GET /v1/models?api-version=1", "", "200 sums"},
		{"POST /v1/embeddings?dimensions=2", "{}", "400 in the body"},
		{"PUT /v1/models/sums/pin", `{"variant": "a", "for": "1h"}`, "400 is unknown here"},
	} {
		contentType := "application/octet-stream"
		if strings.HasPrefix(c.body, "--b") {
			contentType = "multipart/form-data; boundary=b"
		}
		code, _, body := s.call(c.line, c.body, "Content-Type", contentType)
		if fmt.Sprint(code) != c.want[:3] || !strings.Contains(body, c.want[4:]) {
			t.Errorf("%s %q: got %d %s, want %s", c.line, c.body, code, body, c.want)
		}
	}
}

func FuzzFields(f *testing.F) {
	f.Add([]byte(`{"a": {"x": [{"y": "}\\"}]}, "\u0062": null, "c": 1}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var object map[string]any
		if json.Unmarshal(text, &object) != nil {
			return
		}
		err := fields{"": {"a"}}.check(text)
		for key, value := range object {
			if err == nil && value != nil && strings.ToLower(key) != "a" {
				t.Errorf("passed the key %q", key)
			}
		}
	})
}
