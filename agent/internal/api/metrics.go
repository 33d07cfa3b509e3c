package api

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"edged/agent/internal/metrics"
	"edged/release/manifest"
)

// traffic counts under the table's paths and the names of models that answered, so no caller can add a label.
type traffic struct {
	mu        sync.Mutex
	answers   map[answerKind]uint64
	durations map[string]*metrics.Histogram
}

type answerKind struct {
	route string
	code  int
}

func (t *traffic) countAnswer(route string, code int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.answers == nil {
		t.answers = map[answerKind]uint64{}
	}
	t.answers[answerKind{route, code}]++
}

func (t *traffic) timeRequest(model string, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.durations == nil {
		t.durations = map[string]*metrics.Histogram{}
	}
	if t.durations[model] == nil {
		t.durations[model] = new(metrics.Histogram)
	}
	t.durations[model].Observe(took)
}

func (t *traffic) addTo(page *metrics.Page) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, kind := range slices.SortedFunc(maps.Keys(t.answers), func(a, b answerKind) int {
		return cmp.Or(cmp.Compare(a.route, b.route), a.code-b.code)
	}) {
		page.Counter("edged_http_responses_total", "Answers, by route and status code.", float64(t.answers[kind]),
			"route", kind.route, "code", strconv.Itoa(kind.code))
	}
	for _, model := range slices.Sorted(maps.Keys(t.durations)) {
		page.Histogram("edged_request_duration_seconds", "Time to answer from a model, with transfer and queueing.", t.durations[model], "model", model)
	}
}

func (s *server) sendMetrics(w http.ResponseWriter, _ *http.Request) error {
	var page metrics.Page
	if s.config.Metrics != nil {
		s.config.Metrics(&page)
	}
	for _, m := range s.models.Models() {
		page.Gauge("edged_model_info", "What serves each model.", 1,
			"model", m.Name, "version", m.Version, "variant", m.Variant, "backend", m.Backend, "precision", m.Precision)
		page.Flag("edged_model_ready", "Whether the model has a worker.", m.Ready, "model", m.Name)
		page.Gauge("edged_model_step", "How many variants below its best the model is.", float64(slices.Index(m.Variants, m.Variant)), "model", m.Name)
		page.Counter("edged_model_requests_total", "Runs since the release loaded.", float64(m.Requests), "model", m.Name)
		page.Counter("edged_model_errors_total", "Runs that failed since the release loaded.", float64(m.Errors), "model", m.Name)
		page.Counter("edged_worker_restarts_total", "Workers replaced since the release loaded.", float64(m.WorkerRestarts), "model", m.Name)
		if m.Task == manifest.TaskChat {
			page.Counter("edged_generated_tokens_total", "Tokens written since the release loaded.", float64(m.GeneratedTokens), "model", m.Name)
			page.Gauge("edged_first_token_seconds", "Median time from a request to its first token.", m.FirstTokenP50Ms/1000, "model", m.Name)
			page.Gauge("edged_tokens_per_second", "Median speed of an answer after its first token.", m.TokensPerSecond, "model", m.Name)
		}
	}
	requests, requestsWaiting := s.requests.Load()
	answers, answersWaiting := s.answers.Load()
	page.Gauge("edged_request_body_bytes", "Memory that request bodies hold.", float64(requests))
	page.Gauge("edged_answer_bytes", "Memory that unread answers hold.", float64(answers))
	page.Gauge("edged_requests_awaiting_memory", "Requests that wait for memory for a body or an answer.", float64(requestsWaiting+answersWaiting))
	s.traffic.addTo(&page)
	w.Header().Set("Content-Type", metrics.ContentType)
	send(w, http.StatusOK, page.Bytes())
	return nil
}
