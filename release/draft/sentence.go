package draft

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"edged/engine"
	"edged/internal/cli"
	"edged/release/manifest"
	"edged/task/embed"
	"edged/task/text/sentence"
	"edged/task/vision"
)

// sentenceFiles lists what is worth fetching along with an embedding model.
var sentenceFiles = sentence.Files()

func takesTokens(inputs []engine.Port) bool {
	return slices.ContainsFunc(inputs, func(p engine.Port) bool {
		return len(p.Shape) == 2 && (p.Type == engine.Int64 || p.Type == engine.Int32)
	})
}

// readRecipe reads the files beside a model that may give embeddings. For any other it returns nil.
func (d *drafter) readRecipe() (*sentence.Recipe, error) {
	best := d.models[0]
	if !takesTokens(best.Inputs) || d.scoresTexts() {
		return nil, nil
	}
	recipe, err := sentence.Read(d.dir)
	if err != nil {
		return nil, err
	}
	if recipe.NeedsGraph != nil && !poolsItself(best.Outputs) {
		return nil, recipe.NeedsGraph
	}
	return recipe, nil
}

// scoresTexts reports a model such as a reranker, a text classifier or a tagger. Its last layer is linear, where an encoder's
// is a normalisation. An embedding may be projected too, but then its name or sentence-transformers' files say what it is.
func (d *drafter) scoresTexts() bool {
	best := d.models[0]
	switch {
	case !takesTokens(best.Inputs) || len(best.Outputs) == 0:
		return false
	case hasPort(best.Outputs, "logits") || hasPort(best.Outputs, "start_logits"):
		return true
	case vision.NamesFeatures(best.Outputs[0].Name) || exists(d.dir, "modules.json"):
		return false
	}
	outline, _ := best.Outline() // the model has opened, so its file can be read
	if len(outline.Producers) == 0 {
		return false
	}
	return slices.ContainsFunc(outline.Producers[0], func(op string) bool {
		return slices.Contains([]string{"Gemm", "MatMul", "Softmax", "LogSoftmax", "Sigmoid"}, op)
	})
}

func poolsItself(outputs []engine.Port) bool {
	if hasPort(outputs, "sentence_embedding") {
		return true
	}
	return len(outputs) > 0 && len(outputs[0].Shape) == 2 && embed.StatesAfterPooler(outputs) < 0
}

// sentenceGuesses lists the tables worth trying for a model that takes tokens.
// They have a key that older devices lack only where the model needs it.
func (d *drafter) sentenceGuesses() []table {
	switch {
	case d.recipe == nil:
		return nil
	case poolsItself(d.models[0].Outputs):
		return []table{embedTable(d.recipe, true)}
	}
	// A graph need not declare its output's shape, so only a trial tells whether it pools.
	return []table{embedTable(d.recipe, false), embedTable(d.recipe, true)}
}

func embedTable(recipe *sentence.Recipe, graphPools bool) table {
	t := table{task: manifest.TaskEmbed}
	t.set("tokenizer", recipe.Tokenizer, "")
	if recipe.Lowercase {
		t.set("lowercase", true, "before the tokenizer")
	}
	writePrompts(&t, recipe)
	if graphPools {
		t.lines = append(t.lines, "# The graph does its own pooling.")
	} else {
		writePooling(&t, recipe)
	}
	if recipe.Dimensions > 0 {
		t.set("dimensions", recipe.Dimensions, "keeps each vector's first numbers")
	}
	t.set("normalize", recipe.Normalize, "true scales each vector to length 1")
	if recipe.Limit() > 0 {
		t.set("max_tokens", recipe.Limit(), "from "+cli.Cell(recipe.MaxTokensFrom))
	}
	t.offer("truncate", true, "cuts a longer text, which is otherwise refused")
	return t
}

func writePrompts(t *table, recipe *sentence.Recipe) {
	if recipe.Prompt != "" {
		t.set("prompt", recipe.Prompt, "goes before every text")
		if !recipe.PoolPrompt {
			t.set("pool_prompt", false, "its tokens are left out of the pooling")
		}
		return
	}
	for _, name := range slices.Sorted(maps.Keys(recipe.Prompts)) {
		if recipe.Prompts[name] != "" {
			t.lines = append(t.lines, fmt.Sprintf("# Apps should start a text of the kind %s with %s.", literal(name), literal(recipe.Prompts[name])))
		}
	}
}

func writePooling(t *table, recipe *sentence.Recipe) {
	source := "from " + cli.Cell(recipe.PoolingFrom)
	switch len(recipe.Pooling) {
	case 0:
		t.set("pooling", manifest.PoolingMean, "the usual one, since no file here says")
		t.assumed = `No file says how it is pooled, so pooling is "mean", as for most models. Set it as the model's card says: BGE, for one, needs "cls".`
	case 1:
		t.set("pooling", recipe.Pooling[0], source)
	default:
		t.set("pooling", recipe.Pooling, source)
	}
	var layers []string
	for _, layer := range recipe.Dense {
		layers = append(layers, fmt.Sprintf("{ weights = %s, activation = %s }", literal(layer.Weights), literal(layer.Activation)))
	}
	if layers != nil {
		t.lines = append(t.lines, "dense = ["+strings.Join(layers, ", ")+"]")
	}
}
