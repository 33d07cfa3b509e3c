package api

import (
	"fmt"
	"strings"
	"testing"

	"edged/agent/internal/serving"
	"edged/agent/internal/testmodel"
)

func TestATextIsCutOnlyOnRequest(t *testing.T) {
	s := serve(t)
	for name, settings := range map[string]string{"notes": "", "cuts": "embed.truncate = true"} {
		dir := testmodel.EmbedRelease(t, t.TempDir()+"/"+name, "version = '1'\nembed.max_tokens = 8\n"+settings, testmodel.Embedder(1))
		if err := s.models.Activate(t.Context(), serving.Source{Dir: dir}, nil); err != nil {
			t.Fatal(err)
		}
	}
	const (
		openAI = "POST /v1/embeddings"
		notes  = "POST /v1/models/notes/predict"
		texts  = `"input": ["sixsix", "sevense"]`
	)
	for _, c := range []struct{ line, body, want string }{
		{openAI, `{"model": "notes", "input": "sixsix"}`, `200 "prompt_tokens":8`},
		{openAI, `{"model": "notes", ` + texts + `}`, "400 is 8 tokens, but input 1 has 9"},
		{openAI, `{"model": "notes", ` + texts + `}`, `400 "code":"context_length_exceeded"`},
		{openAI, `{"model": "notes", "truncate": true, ` + texts + `}`, `200 "truncated":[1]`},
		{openAI, `{"model": "cuts", ` + texts + `}`, `200 "truncated":[1]`},
		{openAI, `{"model": "cuts", "truncate": false, ` + texts + `}`, "400 input 1 has 9"},
		{notes, "sevense", "400 input 0 has 9"},
		{notes + "?truncate=true", "sevense", `200 "truncated":[0]`},
		{notes + "?truncate=maybe", "sevense", "400 use true or false"},
		{notes + "?truncate=true", `{"truncate": false, ` + texts + `}`, "400 give it once"},
		{notes + "?dimensions=2", `{"dimensions": 3, "input": "a"}`, "400 give it once"},
		{notes + "?dimensions=17", "a", "400 the model gives 16"},
		{notes + "?top_k=1", "a", "400 use dimensions, truncate"},
		{notes, "a", `200 "space":"notes"`},
	} {
		code, header, body := s.call(c.line, c.body)
		if fmt.Sprint(code) != c.want[:3] || !strings.Contains(body, c.want[4:]) || (code == 200) != (header.Get("Edged-Space") != "") {
			t.Errorf("%s %s: got %d %.300s, want %s", c.line, c.body, code, body, c.want)
		}
	}
}
