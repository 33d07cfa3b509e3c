package serving

import (
	"time"

	"edged/internal/protocol/answers"
	"edged/release/shadow"
	"edged/task/chat"
)

// summarise starts a new release's summaries. It must come before the first request.
func (r *Registry) summarise(of *record) {
	if r.Summaries == nil {
		return
	}
	of.answers.Closed = func(s answers.Summary) {
		s.Shadowed = of.source.Shadowed
		r.Summaries(of.ladder.Name, of.ladder.Version, s)
	}
}

// Answers returns the latest summaries of the release that serves a model, in order of time.
func (r *Registry) Answers(name string) []answers.Summary {
	release := r.release(name)
	if release == nil {
		return nil
	}
	return release.answers.Recent()
}

// noteAnswer has count add an answer to the release's summary.
func (r *record) noteAnswer(count func(*answers.Summary)) {
	now := time.Now()
	r.answers.Record(now, count)
	r.tempo.add(now)
}

func (r *release) noteChat(variant string, request chat.Request, summary chat.Summary, empty bool) {
	r.noteAnswer(func(s *answers.Summary) { s.Answer(empty, summary.Finish) })
	r.offerChat(variant, request, shadow.Answer{Empty: empty, Finish: summary.Finish})
}
