package sentence

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"edged/release/manifest"
)

// files is a model's folder: the content of each file, by its name.
type files map[string]string

func (f files) write(t testing.TB) string {
	dir := t.TempDir()
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// modules lists a Transformer and then the given kinds, in the folders that sentence-transformers gives them.
func modules(kinds ...string) string {
	list := `[{"path": "", "type": "sentence_transformers.models.Transformer"}`
	for i, kind := range kinds {
		list += fmt.Sprintf(`, {"path": "%d_%s", "type": "sentence_transformers.models.%s"}`, i+1, kind, kind)
	}
	return list + "]"
}

const (
	poolingFile  = "1_Pooling/config.json"
	denseFile    = "2_Dense/config.json"
	denseWeights = "2_Dense/model.safetensors"
)

func withDense(settings string) files {
	return files{modulesFile: modules("Pooling", "Dense", "Normalize"), poolingFile: "{}", denseFile: settings, denseWeights: ""}
}

func TestEachKeyThatChangesAVectorIsRead(t *testing.T) {
	pools := func(modes ...string) func(*Recipe) {
		return func(r *Recipe) {
			r.Pooling = modes
			r.PoolingFrom = poolingFile
		}
	}
	limits := func(tokens int, file string) func(*Recipe) {
		return func(r *Recipe) {
			r.MaxTokens = tokens
			r.MaxTokensFrom = file
		}
	}
	for name, c := range map[string]struct {
		files  files
		change func(*Recipe)
	}{
		"no files":    {files{}, func(*Recipe) {}},
		"last token":  {files{poolingFile: `{"pooling_mode_mean_tokens": false, "pooling_mode_lasttoken": true}`}, pools("last-token")},
		"weighted":    {files{poolingFile: `{"pooling_mode_weightedmean_tokens": true}`}, pools("weighted-mean")},
		"square root": {files{poolingFile: `{"pooling_mode": "mean_sqrt_len_tokens"}`}, pools("mean-sqrt-len")},
		"several flags join in a fixed order": {
			files{poolingFile: `{"pooling_mode_mean_tokens": true, "pooling_mode_max_tokens": true, "pooling_mode_cls_token": true}`}, pools("cls", "max", "mean")},
		"a list keeps its order, and overrules flags": {
			files{poolingFile: `{"pooling_mode": ["mean", "cls"], "pooling_mode_max_tokens": true}`}, pools("mean", "cls")},
		"saved by Notepad": {files{poolingFile: "\ufeff{\r\n\"pooling_mode\": \"cls\"}\r\n"}, pools("cls")},
		"a prompt that is not pooled": {
			files{poolingFile: `{"include_prompt": false}`, modelFile: `{"prompts": {"query": "q: "}, "default_prompt_name": "query"}`},
			func(r *Recipe) {
				pools("mean")(r)
				r.PoolPrompt = false
				r.Prompt = "q: "
				r.Prompts = map[string]string{"query": "q: "}
			}},
		"no Normalize module": {files{modulesFile: modules("Pooling"), poolingFile: "{}"}, func(r *Recipe) {
			pools("mean")(r)
			r.Normalize = false
		}},
		"a Dense module": {withDense(`{"activation_function": "torch.nn.modules.linear.Identity"}`), func(r *Recipe) {
			pools("mean")(r)
			r.Dense = []manifest.Dense{{Weights: denseWeights, Activation: "none"}}
		}},
		"an encoder in a folder": {
			files{modulesFile: `[{"path": "0_BERT", "type": "sentence_transformers.models.BERT"}]`, "0_BERT/tokenizer.json": "{}",
				"0_BERT/sentence_distilbert_config.json": `{"max_seq_length": 75}`},
			func(r *Recipe) {
				limits(75, "0_BERT/sentence_distilbert_config.json")(r)
				r.Tokenizer = "0_BERT/tokenizer.json"
				r.Normalize = false
			}},
		"fewer dimensions": {files{modelFile: `{"truncate_dim": 64}`}, func(r *Recipe) { r.Dimensions = 64 }},
		"lower case":       {files{encoderFile: `{"do_lower_case": true, "tokenizer_args": {}}`}, func(r *Recipe) { r.Lowercase = true }},
		"a model card": {files{cardFile: "await extractor(texts, { pooling: 'cls', normalize: true });"}, func(r *Recipe) {
			r.Pooling = []string{"cls"}
			r.PoolingFrom = cardFile
		}},
		"a card with two poolings": {files{cardFile: "pooling: 'cls', or mean_pooling(output)"}, func(*Recipe) {}},

		"the encoder's limit comes first": {
			files{encoderFile: `{"max_seq_length": 256}`, tokenizerFile: `{"model_max_length": 128}`, configFile: `{"max_position_embeddings": 512}`},
			limits(256, encoderFile)},
		"the tokenizer's limit": {files{tokenizerFile: `{"model_max_length": 128}`, configFile: `{"max_position_embeddings": 512}`}, limits(128, tokenizerFile)},
		"a tokenizer without one": {
			files{tokenizerFile: `{"model_max_length": 1000000000000000019884624838656}`, configFile: `{"max_position_embeddings": 8192}`}, limits(8192, configFile)},
		"MPNet's two spare positions": {files{configFile: `{"model_type": "mpnet", "max_position_embeddings": 514}`}, limits(512, configFile)},
		"BERT has none":               {files{configFile: `{"model_type": "bert", "max_position_embeddings": 514}`}, limits(514, configFile)},
	} {
		dir := c.files.write(t)
		want := &Recipe{dir: dir, Tokenizer: "tokenizer.json", PoolPrompt: true, Normalize: true}
		c.change(want)
		got, err := Read(dir)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v\nwant %+v", name, got, err, want)
		}
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	for want, folder := range map[string]files{
		"1_Pooling/config.json cannot be read":    {poolingFile: `{"pooling_mode": `},
		"sentence_bert_config.json cannot be":     {encoderFile: `{"max_seq_length": "256"}`},
		"whose 1_Pooling/config.json is missing":  {modulesFile: modules("Pooling")},
		"outside the model's":                     {modulesFile: `[{"path": "../other"}]`},
		"sets pooling_mode_cls_token":             {poolingFile: `{"pooling_mode_cls_token": "false"}`},
		`the pooling_mode "attention"`:            {poolingFile: `{"pooling_mode": "attention"}`},
		`the mode "pooling_mode_median_tokens"`:   {poolingFile: `{"pooling_mode_median_tokens": true}`},
		`models.LayerNorm"`:                       {modulesFile: modules("Pooling", "LayerNorm"), poolingFile: "{}"},
		`models.Dense"`:                           {modulesFile: modules("Pooling", "Normalize", "Dense"), poolingFile: "{}"},
		`the module "custom_st.Transformer"`:      {modulesFile: `[{"type": "custom_st.Transformer"}]`},
		`the activation_function "torch.nn.SiLU"`: withDense(`{"activation_function": "torch.nn.SiLU"}`),
		"the use_residual":                        withDense(`{"use_residual": true}`),
		`the module_output_name "other"`:          withDense(`{"module_output_name": "other"}`),
		"2_Dense/model.safetensors is missing":    {modulesFile: modules("Pooling", "Dense"), poolingFile: "{}", denseFile: "{}"},
		`the module_input_name "token_embeddings"`: {
			modulesFile: modules("Pooling", "Normalize"), poolingFile: "{}", "2_Normalize/config.json": `{"module_input_name": "token_embeddings"}`},
		`sets model_type to "SparseEncoder"`: {modelFile: `{"model_type": "SparseEncoder"}`},
		"not among its prompts":              {modelFile: `{"default_prompt_name": "query"}`},
		"sets transformer_task":              {encoderFile: `{"transformer_task": "fill-mask"}`},
		"sets processing_kwargs":             {encoderFile: `{"processing_kwargs": {"text": {"add_special_tokens": false}}}`},
		"sets tokenizer_name_or_path":        {encoderFile: `{"tokenizer_name_or_path": "bert-base-cased"}`},
		"sets modality_config":               {encoderFile: `{"modality_config": {"message": {}}}`},
		"the method_output_name":             {encoderFile: `{"modality_config": {"text": {"method_output_name": "pooler_output"}}}`},
		"sets truncation_side":               {tokenizerFile: `{"truncation_side": "left"}`},
		"sets do_lower_case to false": {
			tokenizerFile: `{"do_lower_case": false}`, "tokenizer.json": `{"normalizer": {"type": "BertNormalizer", "lowercase": true}}`},
	} {
		recipe, err := Read(folder.write(t))
		if err == nil {
			err = recipe.Check(settings(t, "normalize = true"), false)
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func settings(t testing.TB, table string) *manifest.Embed {
	m, err := manifest.Parse([]byte("name = 'm'\nversion = '1'\ntask = 'embed'\nvariant.file = 'm.onnx'\n[embed]\n" + table))
	if err != nil {
		t.Fatal(err)
	}
	return m.Embed
}

func TestAReleaseMustSayWhatItsFilesSay(t *testing.T) {
	lastToken := files{poolingFile: `{"pooling_mode": "lasttoken"}`}
	card := files{cardFile: "pooling: 'cls'"}
	prompted := files{poolingFile: `{"include_prompt": false}`, modelFile: `{"prompts": {"query": "q: "}, "default_prompt_name": "query"}`}
	unscaled := files{modulesFile: modules("Pooling"), poolingFile: "{}"}
	short := files{encoderFile: `{"max_seq_length": 256}`}
	for _, c := range []struct {
		files      files
		table      string
		graphPools bool
		want       string // empty if it passes
	}{
		{lastToken, "", false, `needs pooling = "last-token"`},
		{lastToken, "pooling = 'mean'", false, `needs pooling = "last-token"`},
		{lastToken, "pooling = 'last-token'", false, ""},
		{lastToken, "", true, ""},
		{files{poolingFile: `{"pooling_mode": ["max", "cls"]}`}, "pooling = ['cls', 'max']", false, `needs pooling = ["max", "cls"]`},
		{card, "", false, `README.md says that the model needs pooling = "cls"`},
		{card, "pooling = 'mean'", false, ""},
		{prompted, "", true, `needs prompt = "q: "`},
		{prompted, "prompt = 'passage: '", false, "needs pool_prompt = false"},
		{prompted, "prompt = ''", false, ""},
		{files{encoderFile: `{"do_lower_case": true}`}, "", false, "needs lowercase = true"},
		{files{modelFile: `{"truncate_dim": 64}`}, "", false, "needs dimensions = 64"},
		{unscaled, "", false, "needs normalize = false"},
		{unscaled, "normalize = true", false, ""},
		{withDense("{}"), "", false, "embed.dense lacks"},
		{withDense(`{"use_residual": true}`), "", true, ""},
		{lastToken, "dense = [{weights = 'own.safetensors'}]", false, `needs pooling = "last-token"`},
		{short, "", false, "needs max_tokens = 256"},
		{short, "max_tokens = 512", false, ""},
		{files{encoderFile: `{"max_seq_length": 512}`}, "", false, ""},
		{files{configFile: `{"max_position_embeddings": 32768}`}, "", false, "needs max_tokens = 8192"},
	} {
		recipe, err := Read(c.files.write(t))
		if err != nil {
			t.Fatal(err)
		}
		e := settings(t, c.table)
		err = recipe.Check(e, c.graphPools)
		if err == nil {
			err = recipe.CheckLimit(e)
		}
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%v with %q: got %v, want %q", c.files, c.table, err, c.want)
		}
	}
}

// FuzzRead holds that a recipe names only files within the model's folder.
func FuzzRead(f *testing.F) {
	f.Add(modules("Pooling", "Dense", "Normalize"), `{"pooling_mode": ["cls", "mean"], "activation_function": "torch.nn.ReLU"}`)
	f.Add("[]", `{"max_seq_length": 9, "model_max_length": 1e30, "prompts": {"a": "b"}, "pooling_mode": [[]], "pooling_mode_x": {}}`)
	f.Fuzz(func(t *testing.T, list, object string) {
		folder := files{modulesFile: list}
		for _, name := range []string{poolingFile, denseFile, modelFile, encoderFile, tokenizerFile, configFile, cardFile, "tokenizer.json"} {
			folder[name] = object
		}
		recipe, err := Read(folder.write(t))
		if err != nil {
			return
		}
		named := []string{recipe.Tokenizer}
		for _, layer := range recipe.Dense {
			named = append(named, layer.Weights)
		}
		for _, name := range named {
			if !filepath.IsLocal(name) {
				t.Errorf("it names %q", name)
			}
		}
		if recipe.MaxTokens < 0 {
			t.Errorf("its limit is %d", recipe.MaxTokens)
		}
	})
}
