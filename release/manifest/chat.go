package manifest

import (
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

// inferTask is for a model.toml without the key task. Only chat may be left out beside its table.
func (m *Manifest) inferTask(top *tomlfile.Table) {
	switch {
	case top.Has("task"):
	case top.Has(TaskChat):
		m.Task = TaskChat
	default:
		m.TaskOmitted = true
	}
}
