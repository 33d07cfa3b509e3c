package sentence

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"edged/internal/plaintext"
	"edged/release/manifest"
)

// poolingMode is one mode under each of its names.
type poolingMode struct {
	ours, theirs string
	flag         string   // in the older form of the file
	inCards      []string // how model cards' examples ask for it
}

// poolingModes is in the order in which the older form of the file joins them.
func poolingModes() []poolingMode {
	return []poolingMode{
		{manifest.PoolingCLS, "cls", "pooling_mode_cls_token", []string{"pooling:cls", "cls_pooling(", "pooling_mode_cls_token:true", "[0][:,0]", "last_hidden_state[:,0]"}},
		{manifest.PoolingMax, "max", "pooling_mode_max_tokens", []string{"max_pooling(", "pooling_mode_max_tokens:true"}},
		{manifest.PoolingMean, "mean", "pooling_mode_mean_tokens", []string{"pooling:mean", "mean_pooling(", "average_pool(", "pooling_mode_mean_tokens:true"}},
		{manifest.PoolingMeanSqrtLen, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", nil},
		{manifest.PoolingWeightedMean, "weightedmean", "pooling_mode_weightedmean_tokens", []string{"pooling_mode_weightedmean_tokens:true"}},
		{manifest.PoolingLastToken, "lasttoken", "pooling_mode_lasttoken", []string{"pooling:last_token", "last_token_pool(", "pooling_mode_lasttoken:true"}},
	}
}

// needGraph notes a step that only the model's own graph can take.
func (r *Recipe) needGraph(file, key string, value any) {
	r.NeedsGraph = cmp.Or(r.NeedsGraph, fmt.Errorf("%s has the %s %.80q, which edged cannot apply after the graph: "+
		"export the whole model, with an output named sentence_embedding, as 'optimum-cli export onnx --library-name sentence_transformers' does",
		file, key, fmt.Sprint(value)))
}

// readModules follows modules.json, and returns the encoder's folder.
func (r *Recipe) readModules() (encoder string, _ error) {
	var modules []struct{ Path, Type string }
	if err := r.readJSON(modulesFile, &modules); err != nil {
		return "", err
	}
	if len(modules) == 0 {
		if r.exists(path.Join(usualPooling, configFile)) {
			return "", r.readPooling(usualPooling)
		}
		return "", nil
	}
	r.Normalize = false
	for i, module := range modules {
		if module.Path != "" && !filepath.IsLocal(module.Path) {
			return "", fmt.Errorf("%s names the folder %.80q, which is outside the model's: correct it", modulesFile, module.Path)
		}
		kind := module.Type
		if strings.HasPrefix(kind, "sentence_transformers.") { // any other is the repository's own code
			kind = kind[strings.LastIndex(kind, ".")+1:]
		}
		var err error
		switch {
		case i == 0 && slices.Contains([]string{"Transformer", "BERT", "DistilBERT"}, kind):
			encoder = module.Path
		case kind == "Dropout":
		case kind == "Pooling" && r.Pooling == nil:
			err = r.readPooling(module.Path)
		case kind == "Dense" && r.Pooling != nil && !r.Normalize:
			err = r.readDense(module.Path)
		case kind == "Normalize" && r.Pooling != nil:
			err = r.readNormalize(module.Path)
		default:
			r.needGraph(modulesFile, "module", module.Type)
		}
		if err != nil {
			return "", err
		}
	}
	return encoder, nil
}

// readModule reads a module's settings, without which nothing says what it does.
func (r *Recipe) readModule(file string, into any) error {
	if !r.exists(file) {
		return fmt.Errorf("%s lists a module whose %s is missing: copy it from the model's repository", modulesFile, file)
	}
	return r.readJSON(file, into)
}

func (r *Recipe) readPooling(folder string) error {
	file := path.Join(folder, configFile)
	var keys map[string]any
	if err := r.readModule(file, &keys); err != nil {
		return err
	}
	modes := poolingModes()
	names, isList := keys["pooling_mode"].([]any)
	if !isList && keys["pooling_mode"] != nil {
		names = []any{keys["pooling_mode"]}
	}
	namesModes := len(names) > 0
	for key, value := range keys {
		isFlag := slices.ContainsFunc(modes, func(m poolingMode) bool { return m.flag == key })
		_, isBool := value.(bool)
		if (isFlag || key == "include_prompt") && !isBool {
			return fmt.Errorf("%s sets %s to %.80q: write true or false", file, key, fmt.Sprint(value))
		}
		if !isFlag && strings.HasPrefix(key, "pooling_mode_") && value == true {
			r.needGraph(file, "mode", key)
		}
	}
	for _, mode := range modes {
		if !namesModes && keys[mode.flag] == true {
			names = append(names, mode.theirs)
		}
	}
	for _, name := range names {
		at := slices.IndexFunc(modes, func(m poolingMode) bool { return name == m.theirs })
		if at < 0 {
			r.needGraph(file, "pooling_mode", name)
			continue
		}
		r.Pooling = append(r.Pooling, modes[at].ours)
	}
	if r.Pooling == nil {
		r.Pooling = []string{manifest.PoolingMean}
	}
	r.PoolingFrom = file
	r.PoolPrompt = keys["include_prompt"] != false
	return nil
}

// wiring names what a module reads and writes.
type wiring struct {
	Input  string `json:"module_input_name"`
	Output string `json:"module_output_name"`
}

// checkWiring notes a module that works on anything but the pooled vector.
func (r *Recipe) checkWiring(file string, w wiring) {
	const pooled = "sentence_embedding"
	if cmp.Or(w.Input, pooled) != pooled {
		r.needGraph(file, "module_input_name", w.Input)
	}
	if cmp.Or(w.Output, pooled) != pooled {
		r.needGraph(file, "module_output_name", w.Output)
	}
}

// readNormalize allows for a missing file, which earlier versions did not write.
func (r *Recipe) readNormalize(folder string) error {
	file := path.Join(folder, configFile)
	var normalize wiring
	if err := r.readJSON(file, &normalize); err != nil {
		return err
	}
	r.checkWiring(file, normalize)
	r.Normalize = true
	return nil
}

func (r *Recipe) readDense(folder string) error {
	file := path.Join(folder, configFile)
	var dense struct {
		wiring
		Activation string `json:"activation_function"`
		Residual   bool   `json:"use_residual"`
	}
	if err := r.readModule(file, &dense); err != nil {
		return err
	}
	activation := map[string]string{
		"": manifest.ActivationTanh, "Tanh": manifest.ActivationTanh, "Identity": manifest.ActivationNone,
		"ReLU": manifest.ActivationReLU, "GELU": manifest.ActivationGELU, "Sigmoid": manifest.ActivationSigmoid,
	}[dense.Activation[strings.LastIndex(dense.Activation, ".")+1:]]
	weights := path.Join(folder, weightsFile)
	r.checkWiring(file, dense.wiring)
	switch {
	case activation == "":
		r.needGraph(file, "activation_function", dense.Activation)
	case dense.Residual:
		r.needGraph(file, "use_residual", true)
	case !r.exists(weights):
		r.NeedsGraph = cmp.Or(r.NeedsGraph, fmt.Errorf("%s lists a Dense module, but %s is missing: copy it from the model's repository, "+
			"or load the model in sentence-transformers and save it again", modulesFile, weights))
	}
	r.Dense = append(r.Dense, manifest.Dense{Weights: weights, Activation: activation})
	return nil
}

// readCard takes the pooling from a model card whose examples all use the same one. Exports for transformers.js have no other record.
func (r *Recipe) readCard() {
	card, err := plaintext.ReadFile(filepath.Join(r.dir, cardFile), maxFileBytes)
	if err != nil {
		return
	}
	card = bytes.Map(func(c rune) rune {
		if strings.ContainsRune(" '\"", c) {
			return -1
		}
		return c
	}, bytes.ToLower(plaintext.UTF8(card)))
	var shown []string
	for _, mode := range poolingModes() {
		if slices.ContainsFunc(mode.inCards, func(example string) bool { return bytes.Contains(card, []byte(example)) }) {
			shown = append(shown, mode.ours)
		}
	}
	if len(shown) == 1 {
		r.Pooling = shown
		r.PoolingFrom = cardFile
	}
}
