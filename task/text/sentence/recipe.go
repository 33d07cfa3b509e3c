// Package sentence reads how an embedding model makes its vectors, from the files that
// sentence-transformers and transformers save beside it.
package sentence

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"edged/internal/plaintext"
	"edged/release/manifest"
)

const (
	maxFileBytes = 32 << 20

	configFile    = "config.json"
	modulesFile   = "modules.json"
	modelFile     = "config_sentence_transformers.json"
	encoderFile   = "sentence_bert_config.json"
	tokenizerFile = "tokenizer_config.json"
	weightsFile   = "model.safetensors"
	cardFile      = "README.md"
	usualPooling  = "1_Pooling"
)

// Files lists what is worth fetching from a repository along with an embedding model.
func Files() []string {
	files := []string{manifest.DefaultTokenizer, tokenizerFile, modulesFile, modelFile, encoderFile, cardFile, path.Join(usualPooling, configFile)}
	for _, dense := range []string{"2_Dense", "3_Dense"} {
		files = append(files, path.Join(dense, configFile), path.Join(dense, weightsFile))
	}
	return files
}

// Recipe is what the files say. Each field named From is the file that says it, or empty if none does.
type Recipe struct {
	Tokenizer string
	Lowercase bool

	MaxTokens     int
	MaxTokensFrom string

	Prompt     string            // the default one
	Prompts    map[string]string // all that have a name
	PoolPrompt bool

	Pooling     []string
	PoolingFrom string
	Dense       []manifest.Dense
	Normalize   bool
	Dimensions  int

	// NeedsGraph says why the steps after the encoder can be taken only from a graph that holds them, or is nil.
	NeedsGraph error

	dir string
}

// Read returns an error for a file that does not parse, and for a key that would change the vectors and cannot be honoured.
func Read(dir string) (*Recipe, error) {
	r := &Recipe{dir: dir, Tokenizer: manifest.DefaultTokenizer, PoolPrompt: true, Normalize: true}
	encoder, err := r.readModules()
	if err != nil {
		return nil, err
	}
	if inner := path.Join(encoder, manifest.DefaultTokenizer); r.exists(inner) {
		r.Tokenizer = inner
	}
	if err := cmp.Or(r.readModel(), r.readEncoder(encoder), r.readTokenizer(encoder)); err != nil {
		return nil, err
	}
	if r.Pooling == nil {
		r.readCard()
	}
	return r, nil
}

func (r *Recipe) exists(name string) bool {
	_, err := os.Stat(filepath.Join(r.dir, name))
	return err == nil
}

// readJSON leaves into as it is if the file is absent.
func (r *Recipe) readJSON(name string, into any) error {
	data, err := plaintext.ReadFile(filepath.Join(r.dir, name), maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(plaintext.UTF8(data), into)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read (%w): copy it again from the model's repository", filepath.Join(r.dir, name), err)
	}
	return nil
}

func unsupported(file, key string, value any) error {
	return fmt.Errorf(`%s sets %s to %.80q, which task = "embed" cannot honour: serve the model with task = "tensor", and do that step in the app`,
		file, key, fmt.Sprint(value))
}

func (r *Recipe) readModel() error {
	var model struct {
		Type       string `json:"model_type"`
		Prompts    map[string]string
		Default    string `json:"default_prompt_name"`
		Dimensions int    `json:"truncate_dim"`
	}
	if err := r.readJSON(modelFile, &model); err != nil {
		return err
	}
	if model.Type != "" && model.Type != "SentenceTransformer" {
		return unsupported(modelFile, "model_type", model.Type)
	}
	prompt, known := model.Prompts[model.Default]
	if model.Default != "" && !known {
		return fmt.Errorf("%s has the default_prompt_name %.80q, which is not among its prompts: correct it", modelFile, model.Default)
	}
	r.Prompt = prompt
	r.Prompts = model.Prompts
	r.Dimensions = model.Dimensions
	return nil
}

// readEncoder reads the settings of sentence-transformers' Transformer module.
func (r *Recipe) readEncoder(folder string) error {
	file := path.Join(folder, encoderFile)
	for _, family := range []string{"roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"} { // the earliest versions' names
		if early := path.Join(folder, "sentence_"+family+"_config.json"); !r.exists(file) && r.exists(early) {
			file = early
		}
	}
	var encoder struct {
		MaxTokens  int    `json:"max_seq_length"`
		Lowercase  bool   `json:"do_lower_case"`
		Task       string `json:"transformer_task"`
		Output     string `json:"module_output_name"`
		Modalities map[string]struct {
			Output any `json:"method_output_name"`
		} `json:"modality_config"`
	}
	var keys map[string]any
	if err := cmp.Or(r.readJSON(file, &encoder), r.readJSON(file, &keys)); err != nil {
		return err
	}
	for _, key := range []string{
		"processing_kwargs", "processor_kwargs", "tokenizer_args", "tokenizer_name_or_path", "query_length", "document_length", "query_expansion",
	} {
		table, isTable := keys[key].(map[string]any)
		if keys[key] != nil && (!isTable || len(table) > 0) {
			return unsupported(file, key, keys[key])
		}
	}
	if _, chats := encoder.Modalities["message"]; chats {
		return unsupported(file, "modality_config", "message")
	}
	if encoder.Task != "" && encoder.Task != "feature-extraction" {
		return unsupported(file, "transformer_task", encoder.Task)
	}
	if encoder.Output != "" && encoder.Output != "token_embeddings" {
		r.needGraph(file, "module_output_name", encoder.Output)
	}
	if output := encoder.Modalities["text"].Output; output != nil && output != "last_hidden_state" {
		r.needGraph(file, "method_output_name", output)
	}
	r.Lowercase = encoder.Lowercase
	if encoder.MaxTokens > 0 {
		r.MaxTokens = encoder.MaxTokens
		r.MaxTokensFrom = file
	}
	return nil
}
