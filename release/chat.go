package release

import (
	"cmp"
	"fmt"

	"edged/release/manifest"
	"edged/task/chat"
)

// FindChat takes a release's folder or model.toml, which stands for its best variant, or a
// language model's file. That has the settings of the release that it is in, or else the defaults.
func FindChat(path string) (chat.File, error) {
	found, err := Find(path)
	if err != nil {
		return chat.File{}, err
	}
	file := chat.File{Dir: found.Dir, Name: cmp.Or(found.File, found.Variants()[0].File()), Chat: manifest.DefaultChat}
	switch m := found.Manifest; {
	case m != nil && m.Chat != nil:
		file.Chat = *m.Chat
	case found.File == "":
		return chat.File{}, fmt.Errorf(`%s has the task %q: text comes from a GGUF file, or a release with task = "chat"`, found.Dir, m.Task)
	}
	return file, nil
}

// CheckChat refuses a language model whose tokenizer or chat template a device could not use.
func CheckChat(path string) error {
	file, err := FindChat(path)
	if err != nil {
		return err
	}
	model, err := chat.Load(file)
	if err != nil {
		return err
	}
	return model.TemplateError()
}
