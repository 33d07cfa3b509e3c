package pick

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"edged/internal/cli"
)

// Remedy says how to get a model that edged reads from files that have none. source is the repository
// or the folder, and config is the content of its config.json, if it has one.
func Remedy(source string, files []string, config []byte) string {
	has := func(extensions ...string) bool {
		return slices.ContainsFunc(files, func(file string) bool { return slices.Contains(extensions, path.Ext(file)) })
	}
	var described struct {
		Architectures []string
		Architecture  string // timm's
		ModelType     string `json:"model_type"`
	}
	_ = json.Unmarshal(config, &described) // without it the remedy is only more general
	chats := slices.ContainsFunc(described.Architectures, func(name string) bool { return strings.HasSuffix(name, "ForCausalLM") })
	switch {
	case !has(".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".h5", ".keras", ".pb", ".pdiparams"):
		return "name one that has, or a model file"
	case chats && slices.Contains([]string{"llama", "qwen2", "qwen3", "gemma3_text"}, described.ModelType):
		return "edged runs this language model from a GGUF file, so name a repository of those, which usually has the same name with -GGUF after it, " +
			"or make one with llama.cpp's convert_hf_to_gguf.py"
	case chats:
		return fmt.Sprintf("it is a language model of the family %.40q, and edged runs only llama, qwen2, qwen3 and gemma3, from GGUF files", described.ModelType)
	case described.ModelType != "" || described.Architecture != "":
		return fmt.Sprintf("export its weights to ONNX, and draft from that:\n  pip install optimum-onnx timm sentence-transformers\n"+
			"  optimum-cli export onnx --model %s %s\n  edgectl new %[2]s", cli.ShellWord(source), cli.ShellWord(path.Base(source)+"-onnx"))
	case has(".pdiparams"):
		return "convert its PaddlePaddle model with paddle2onnx, and name the .onnx file"
	case has(".h5", ".keras", ".pb"):
		return "convert its TensorFlow model with tf.lite.TFLiteConverter, and name the .tflite file"
	}
	return "only the model's own code knows what its weights mean, so export it from there: " +
		"with torch.onnx.export, or for Ultralytics' models with 'yolo export model=FILE.pt format=onnx'"
}
