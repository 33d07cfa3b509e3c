package embed

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
)

// folder is what lies beside a model and its tokenizer.
type folder struct {
	files  map[string]string
	signed bool
}

func (f folder) write(t *testing.T) string {
	tokenizer, err := os.ReadFile("../testdata/tokenizer.json")
	if err != nil {
		t.Fatal(err)
	}
	files := fstest.MapFS{"tokenizer.json": {Data: tokenizer}}
	for name, content := range f.files {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

// embed runs a model whose state for each token is its ID and its mask, and notes the lengths that it is given.
func embed(t *testing.T, f folder, table string, tokens int, inputs []string, request task.Request) (_ task.Answer, lengths []int, _ error) {
	m, err := manifest.Parse([]byte("name='m'\nversion='1'\ntask='embed'\nvariant.file='m.onnx'\n[embed]\n" + table))
	if err != nil {
		t.Fatal(err)
	}
	model := task.Model{Strict: !f.signed, Outputs: make([]engine.Port, 1), Run: func(_ context.Context, call task.Call) ([]engine.Tensor, error) {
		given := call.Inputs
		var states []float32
		ids := tensor.Floats(given[max(slices.Index(inputs, "input_ids"), 0)])
		for i, id := range ids {
			states = append(states, float32(id), 1)
			if mask := max(slices.Index(inputs, "attention_mask"), slices.Index(inputs, "onnx::Unsqueeze_1")); mask >= 0 {
				states[2*i+1] = float32(tensor.Element(given[mask], i))
			}
		}
		lengths = append(lengths, len(ids))
		return []engine.Tensor{tasktest.Shaped(states, 1, len(ids), 2)}, nil
	}}
	for _, name := range inputs {
		model.Inputs = append(model.Inputs, engine.Port{Name: name, Type: engine.Int32, Shape: []int{-1, tokens}})
	}
	fit, err := Load(m, f.write(t))
	if err != nil {
		t.Fatal(err)
	}
	fitted, err := fit(t.Context(), model)
	if err != nil {
		return task.Answer{}, nil, err
	}
	lengths = nil
	answer, err := task.Do(t.Context(), fitted, request, model.Run)
	return answer, lengths, err
}

func TestEmbed(t *testing.T) {
	const raw = "normalize = false\n"
	bert := []string{"token_type_ids", "attention_mask", "input_ids"}
	cat := task.Request{Texts: []string{"猫"}} // 2 7 3
	for _, c := range []struct {
		table   string
		tokens  int
		inputs  []string
		request task.Request
		want    string
	}{
		{raw, -1, bert, cat, "[[4 1]] 3 [] [16]"},
		{raw + "pooling = 'CLS'", -1, bert, cat, "[[2 1]] 3 [] [16]"},
		{raw + "pooling = 'max'", -1, bert, cat, "[[7 1]] 3 [] [16]"},
		{"", -1, bert, cat, "[[0.97 0.243]] 3 [] [16]"},
		{"", -1, bert, task.Request{Texts: cat.Texts, Dimensions: 1}, "[[1]] 3 [] [16]"},
		{raw, -1, []string{"input.1", "onnx::Unsqueeze_1", "input.3"}, cat, "[[4 1]] 3 [] [16]"},
		{raw, -1, bert[2:], cat, "[[4 1]] 3 [] [3]"},
		{raw, 4, bert, task.Request{Texts: []string{"猫", "a 猫 a"}, Truncate: new(true)}, "[[4 1] [4 1]] 7 [1] [4 4]"},
		{raw, 4, bert, task.Request{Texts: []string{"猫", "a 猫 a"}}, "[] the text is too long: the model's maximum context length is 4 tokens, but input 1 has 5"},
		{"truncate = true", 4, bert, task.Request{Texts: []string{"a 猫 a"}, Truncate: new(false)}, "too long"},
		{raw, -1, bert, task.Request{Texts: []string{strings.Repeat("a ", 298)}}, "300 [] [512]"},
		{raw, -1, bert[2:], task.Request{Texts: []string{strings.Repeat("b ", 511)}}, "is 512 tokens, but input 0 has 513"},
		{raw + "pooling = ['last-token', 'mean-sqrt-len', 'weighted-mean']", -1, bert, cat, "[[3 1 6.93 1.73 4.17 1]]"},
		{raw + "prompt = 'a '", -1, bert, task.Request{Texts: []string{"a"}}, "[[3.25 1]] 4"},
		{raw + "prompt = 'a '\npool_prompt = false", -1, bert, cat, "[[5 1]] 4"},
		{raw + "dimensions = 1", -1, bert, cat, "[[4]] 3"},
		{"dimensions = 3", -1, bert, cat, "embed.dimensions is 3, but the model gives 2"},
		{raw + "pooling = 'max'\nmax_tokens = 256\ntruncate = true", -1, bert, task.Request{Texts: []string{"", strings.Repeat("a ", 15), strings.Repeat("a ", 999)}}, "[[3 1] [4 1] [4 1]] 275 [2] [16 64 256]"},
		{"", -1, bert, task.Request{Texts: cat.Texts, Dimensions: 3}, "the model gives 2"},
		{"", -1, bert, task.Request{Texts: []string{}}, "send 1 to 2048"},
		{"", -1, bert, tasktest.File(tasktest.Row(tasktest.Red)), "takes text"},
		{"", -1, []string{"input_ids", "decoder_input_ids"}, cat, "not input_ids, attention_mask"},
	} {
		answer, lengths, err := embed(t, folder{}, c.table, c.tokens, c.inputs, c.request)
		if got := fmt.Sprintf("%.3g %d %d %d %v", answer.Embeddings, answer.Tokens, answer.Truncated.Texts, lengths, err); !strings.Contains(got, c.want) {
			t.Errorf("%q on %v: got %s, want %s", c.table, c.inputs, got, c.want)
		}
	}
}

func TestTheFilesBesideAModelCountUnlessItIsSigned(t *testing.T) {
	short := map[string]string{"sentence_bert_config.json": `{"max_seq_length": 20}`}
	lastToken := map[string]string{"1_Pooling/config.json": `{"pooling_mode_lasttoken": true}`}
	for _, c := range []struct {
		folder folder
		table  string
		tokens int
		want   string
	}{
		{folder{files: short}, "", -1, "is 20 tokens, but input 0 has 32"},
		{folder{files: short}, "", 64, "is 20 tokens, but input 0 has 32"},
		{folder{files: short}, "", 10, "is 10 tokens, but input 0 has 32"},
		{folder{files: short}, "max_tokens = 32", -1, "32 <nil>"},
		{folder{files: short, signed: true}, "", -1, "32 <nil>"},
		{folder{files: lastToken}, "", -1, `needs pooling = "last-token"`},
		{folder{files: lastToken}, "pooling = 'last-token'\nnormalize = false", -1, "[[3 1]] 32 <nil>"},
		{folder{files: lastToken, signed: true}, "pooling = 'cls'\nnormalize = false", -1, "[[2 1]] 32 <nil>"},
	} {
		request := task.Request{Texts: []string{strings.Repeat("a ", 30)}}
		answer, _, err := embed(t, c.folder, c.table, c.tokens, []string{"input_ids", "attention_mask"}, request)
		if got := fmt.Sprint(answer.Embeddings, answer.Tokens, err); !strings.Contains(got, c.want) {
			t.Errorf("%v with %q: got %s, want %s", c.folder, c.table, got, c.want)
		}
	}
}

func TestADenseLayerComesBetweenPoolingAndScaling(t *testing.T) {
	const header = `{"linear.weight": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]}}`
	weights := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	weights = slices.Concat(weights, []byte(header), tasktest.Vector(1, -1, 0, 4).Data)
	f := folder{files: map[string]string{"dense": string(weights)}}
	answer, _, err := embed(t, f, "dense = [{weights = 'dense'}]", -1, []string{"input_ids"}, task.Request{Texts: []string{"猫"}})
	if got := fmt.Sprint(answer.Embeddings, err); got != "[[0.6 0.8]] <nil>" { // the mean is [4 1]
		t.Errorf("got %s", got)
	}
}

func TestTokensArePooledThoughThePoolerComesFirst(t *testing.T) {
	dir := folder{files: map[string]string{"1_Pooling/config.json": `{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}`}}.write(t)
	model := task.Model{
		Strict:  true,
		Inputs:  []engine.Port{{Name: "input_ids", Type: engine.Int32, Shape: []int{1, -1}}},
		Outputs: []engine.Port{{Name: "pooler_output"}, {Name: "last_hidden_state"}},
		Run: func(_ context.Context, call task.Call) ([]engine.Tensor, error) {
			return []engine.Tensor{tasktest.Shaped([]float32{1, 0}, 1, 2), tasktest.Shaped([]float32{0, 1}, 1, call.Inputs[0].Shape[1], 2)}, nil
		},
	}
	for table, want := range map[string]string{"pooling = 'cls'": "[[0 1]]", "": `set embed.pooling = "cls"`} {
		fit, err := Load(tasktest.Release(t, manifest.TaskEmbed, table), dir)
		if err != nil {
			t.Fatal(err)
		}
		var answer task.Answer
		fitted, err := fit(t.Context(), model)
		if err == nil {
			answer, err = task.Do(t.Context(), fitted, task.Request{Texts: []string{"a"}}, model.Run)
		}
		if got := fmt.Sprint(answer.Embeddings, err); !strings.Contains(got, want) {
			t.Errorf("with %q: got %s, want %s", table, got, want)
		}
	}
}
