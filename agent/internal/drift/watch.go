package drift

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"edged/internal/format"
	"edged/internal/plaintext"
	"edged/internal/protocol/answers"
)

// FileName is that of the histories, in the state folder. Losing them costs only the time to learn them again.
const FileName = "answers.json"

const version, maxBytes = 1, 32 << 20

// Watch keeps a history for each model. It is safe for concurrent use, and its zero value is ready.
type Watch struct {
	mu     sync.Mutex
	models map[string]*history
	news   []string // the models whose histories have changed since Review
	newer  error    // set if a later release wrote the file, which must then be left alone
}

type stored struct {
	Models map[string]*history `json:"models"`
}

// Add takes a model's next summary.
func (w *Watch) Add(model string, s answers.Summary, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.models[model] == nil {
		if w.models == nil {
			w.models = map[string]*history{}
		}
		w.models[model] = &history{}
	}
	if w.models[model].add(s, now) {
		w.news = append(w.news, model)
	}
}

// Forget starts a model's history afresh.
func (w *Watch) Forget(model string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.models[model] != nil {
		delete(w.models, model)
		w.news = append(w.news, model)
	}
}

// Review returns each model that has news since the last call, with how it has drifted, or else nil.
func (w *Watch) Review() map[string]error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var drifts map[string]error
	for _, model := range w.news {
		if drifts == nil {
			drifts = map[string]error{}
		}
		drifts[model] = nil
		if h := w.models[model]; h != nil {
			h.judge()
			drifts[model] = h.describe(model)
		}
	}
	w.news = nil
	return drifts
}

// Load takes the histories in a file.
func (w *Watch) Load(path string) error {
	data, err := plaintext.ReadFile(path, maxBytes)
	if err != nil {
		return err
	}
	models, err := parse(data)
	w.mu.Lock()
	defer w.mu.Unlock()
	if errors.Is(err, format.ErrNewer) {
		w.newer = err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	w.models = models
	w.news = slices.Collect(maps.Keys(models))
	return nil
}

func parse(data []byte) (map[string]*history, error) {
	var content stored
	if err := format.Unmarshal(data, version, &content); err != nil {
		return nil, err
	}
	for model, h := range content.Models {
		if h == nil || h.Drifted < 0 || h.Drifted > len(h.Hours) || h.Drifted > 0 && (h.Span < 1 || h.Span > h.Drifted) {
			return nil, fmt.Errorf("the history of %.80q is damaged", model)
		}
	}
	return content.Models, nil
}

// Save replaces the file so that a power cut leaves the old one or the new. Add does not wait for the disk.
func (w *Watch) Save(path string) error {
	w.mu.Lock()
	content := stored{Models: map[string]*history{}}
	for model, h := range w.models {
		content.Models[model] = &history{Hours: slices.Clone(h.Hours), Drifted: h.Drifted, Span: h.Span}
	}
	newer := w.newer
	w.mu.Unlock()
	if newer != nil {
		return newer
	}
	return format.Save(path, version, content)
}
