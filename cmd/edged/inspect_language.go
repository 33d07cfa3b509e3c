package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"edged/engine"
	"edged/internal/cli"
	"edged/internal/plaintext"
	"edged/release"
	"edged/release/fit"
	"edged/release/manifest"
	"edged/task/chat"
)

// inspectLanguage is `edged inspect` on a GGUF file.
func inspectLanguage(out io.Writer, path string, options engine.Options, asJSON bool) error {
	file, err := release.FindChat(path)
	if err != nil {
		return err
	}
	keys, err := engine.ReadMetadata(path)
	if err != nil {
		return err
	}
	memory, err := fit.OnCPU(file.Dir, manifest.Variant{Name: file.Name, Entries: manifest.OneFile(file.Name)}, &file.Chat)
	if err != nil {
		return err
	}
	model, err := openLocalChat(file, options)
	if err != nil {
		return err
	}
	defer model.Close()
	vocabulary := chat.VocabularyOf(keys)
	name, _ := keys["general.name"].(string)
	facts := []struct {
		key   string
		value any
	}{
		{"name", name}, {"architecture", keys["general.architecture"]},
		{"layers", chat.Size(keys, "block_count")}, {"width", chat.Size(keys, "embedding_length")},
		{"vocabulary", model.Vocabulary()}, {"tokenizer", strings.TrimSpace(vocabulary.Model + " " + vocabulary.Pre)},
		{"chat_template", model.text.DescribeTemplate()}, {"sampling", model.text.DescribeSampling()},
		{"trained_context", chat.Size(keys, "context_length")}, {"context", model.Context()}, {"slots", file.Slots},
		{"cache", file.Cache}, {"cache_bytes", memory.Host.Cache},
		{"backend", model.Backend()}, {"precision", model.Precision()}, {"device", model.Device()},
	}
	if asJSON {
		object := map[string]any{}
		for _, fact := range facts {
			object[fact.key] = fact.value
		}
		return plaintext.NewJSONEncoder(out).Encode(object)
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, fact := range facts {
		fmt.Fprintf(w, "%s\t%s\n", strings.ReplaceAll(fact.key, "_", " "), cli.Cell(fmt.Sprint(fact.value)))
	}
	return w.Flush()
}
