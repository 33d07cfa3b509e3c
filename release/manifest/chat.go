package manifest

import (
	"path/filepath"
	"strings"

	"edged/internal/tomlfile"
)

// Values of chat.cache.
const (
	CacheFP16 = "fp16"
	CacheInt8 = "int8"
)

// MaxContext and MaxSlots bound chat.context and chat.slots.
const MaxContext, MaxSlots = 1 << 17, 16

// Chat is the [chat] table.
type Chat struct {
	Context  int // tokens in a slot, unless the model was trained on fewer
	Slots    int // answers at once
	Cache    string
	Template string // a file that stands in for the models' own chat templates
}

// DefaultChat is an empty [chat] table.
var DefaultChat = Chat{Context: 4096, Slots: 2, Cache: CacheFP16}

func readChat(t *tomlfile.Table) *Chat {
	c := &Chat{Context: t.Int("context", DefaultChat.Context, 16, MaxContext), Slots: t.Int("slots", DefaultChat.Slots, 1, MaxSlots),
		Cache: t.Choice("cache", CacheFP16, CacheInt8)}
	if t.Value("template") != nil {
		c.Template = readPath(t, "template")
	}
	return c
}

// IsGGUF goes by a file's name.
func IsGGUF(file string) bool { return strings.EqualFold(filepath.Ext(file), ".gguf") }

// matchTask lets GGUF files imply their task, and refuses a file that cannot do the one given.
func (m *Manifest) matchTask(top *tomlfile.Table) {
	if top.Value("task") == nil && len(m.Variants) > 0 && IsGGUF(m.Variants[0].File) {
		m.Task = TaskChat
	}
	for _, v := range m.Variants {
		if m.Task != TaskChat && IsGGUF(v.File) {
			top.Refuse("task", `is %q, but %s is a language model: set task = "chat", with GGUF files only`, m.Task, v.File)
		} else if m.Task == TaskChat && strings.EqualFold(filepath.Ext(v.File), ".onnx") {
			top.Refuse("task", `is "chat", which needs GGUF files, not %s`, v.File)
		}
	}
}
