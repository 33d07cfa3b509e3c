package serving

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edged/engine"
	"edged/release/shadow"
	"edged/task"
	"edged/task/chat"
)

// maxShadowBytes bounds an input that is copied for a shadow run, and the outputs that are compared. Its caller waits for that.
const maxShadowBytes = 8 << 20

// replay is one caller's input, and what the serving release made of it. It has one of its three kinds of input.
type replay struct {
	Called string // the model with its entry, if it has several
	// Predict and Chat are requests as JSON, since gob would take a zero that the caller gave for none.
	Predict, Chat []byte
	Image         []byte
	Tensors       []Tensor

	served shadow.Answer
}

// tap takes one input at a time from a release's callers, when it is asked to.
type tap struct {
	variant string
	wanted  atomic.Bool
	taken   chan replay // has room for one
}

// tapped returns the tap if it wants this variant's answer, and the caller must then give it one.
func (r *record) tapped(variant string, size int) *tap {
	t := r.tap.Load()
	if t == nil || t.variant != variant || size > maxShadowBytes || !t.wanted.CompareAndSwap(true, false) {
		return nil
	}
	return t
}

func (r *release) offerPrediction(variant string, request task.Request, answer task.Answer) {
	request.Texts = request.Texts[:min(len(request.Texts), 1)]
	image := request.Image.Data
	t := r.tapped(variant, len(image))
	if t == nil {
		return
	}
	request.Image.Data = nil
	encoded, _ := json.Marshal(request) // its numbers were checked
	t.taken <- replay{Predict: encoded, Image: bytes.Clone(image), served: shadow.OfPrediction(r.Manifest, answer)}
}

func (r *release) offerTensors(variant string, entry int, inputs, outputs []Tensor) {
	t := r.tapped(variant, max(bytesIn(inputs), bytesIn(outputs)))
	if t == nil {
		return
	}
	taken := replay{served: shadow.OfTensors(unnamed(outputs))}
	if names := r.entries(); names != nil {
		taken.Called = r.Name + entrySeparator + names[entry]
	}
	for _, in := range inputs {
		taken.Tensors = append(taken.Tensors, Tensor{in.Name, engine.Tensor{Type: in.Type, Shape: slices.Clone(in.Shape), Data: bytes.Clone(in.Data)}})
	}
	t.taken <- taken
}

// offerChat leaves out requests with tools, a schema or variables. Their answers still count in the summaries.
func (r *release) offerChat(variant string, request chat.Request, served shadow.Answer) {
	if request.Tools != nil || request.Schema != nil || request.Variables != nil || request.Tokens != nil {
		return
	}
	t := r.tapped(variant, 0)
	if t == nil {
		return
	}
	encoded, _ := json.Marshal(request) // its numbers were checked
	t.taken <- replay{Chat: encoded, served: served}
}

func bytesIn(tensors []Tensor) (size int) {
	for _, t := range tensors {
		size += len(t.Data)
	}
	return size
}

func unnamed(tensors []Tensor) []engine.Tensor {
	plain := make([]engine.Tensor, len(tensors))
	for i, t := range tensors {
		plain[i] = t.Tensor
	}
	return plain
}

// tempo remembers when a release gave its last few answers.
type tempo struct {
	mu    sync.Mutex
	times [10]time.Time
	next  int
}

func (t *tempo) add(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.times[t.next] = now
	t.next = (t.next + 1) % len(t.times)
}

// isSteady reports whether callers come often enough for a comparison, and have not just stopped.
func (t *tempo) isSteady(now time.Time) bool {
	const longestSpan, leastPatience = time.Minute, 2 * time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	oldest := t.times[t.next]
	latest := t.times[(t.next+len(t.times)-1)%len(t.times)]
	span := latest.Sub(oldest)
	return !oldest.IsZero() && span <= longestSpan && now.Sub(latest) <= max(span, leastPatience)
}
