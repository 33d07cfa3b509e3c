package decoder

import "edged/engine/internal/format/gguf"

// families has a row for each architecture, by the name that GGUF files give it.
var families = map[string]func(*network){
	"gemma3": gemma3,
	"llama":  llama,
	"qwen2":  qwen2,
	"qwen3":  qwen3,
}

// IsIn reports whether a file holds a decoder, of one of these families or another: a model
// that embeds tokens, and whose attention is causal. An encoder says that its own is not.
func IsIn(file *gguf.File) bool {
	architecture, _ := file.Metadata["general.architecture"].(string)
	return file.Tensors["token_embd.weight"] != nil && file.Metadata[architecture+".attention.causal"] != false
}
