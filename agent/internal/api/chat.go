package api

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"edged/agent/internal/serving"
	"edged/internal/task/chat"
)

// textRoute is what differs between chat and completions.
type textRoute struct {
	idPrefix, object, chunkObject string
	read                          func(*textRequest) (chat.Request, error)
	// choice is a whole answer, or with streamed, a part of one.
	choice func(reply *textReply, d chat.Delta, streamed bool) map[string]any
}

func (s *server) chatCompletions(w http.ResponseWriter, r *http.Request) error {
	return s.generate(w, r, textRoute{"chatcmpl-", "chat.completion", "chat.completion.chunk", (*textRequest).conversation, chatChoice})
}

func (s *server) completions(w http.ResponseWriter, r *http.Request) error {
	return s.generate(w, r, textRoute{"cmpl-", "text_completion", "text_completion", (*textRequest).completion, completionChoice})
}

// textReply is an answer being sent.
type textReply struct {
	textRoute
	w       http.ResponseWriter
	given   *textRequest
	request chat.Request
	id      string
	created int64
	started bool // the stream
	offset  int  // in characters, of the next token
}

func (s *server) generate(w http.ResponseWriter, r *http.Request, route textRoute) error {
	if r.ContentLength > maxTextBytes {
		return errTextTooLarge
	}
	reply := &textReply{textRoute: route, w: w, id: route.idPrefix + rand.Text(), created: time.Now().Unix()}
	err := s.withNamingBody(w, r, func(body []byte) (_ string, err error) {
		if reply.given, err = decodeTextRequest(body); err != nil {
			return "", err
		}
		reply.request, err = route.read(reply.given)
		return reply.given.Model, err
	}, func(lease *serving.Lease) error {
		if reply.given.Stream {
			return reply.stream(r.Context(), lease)
		}
		return reply.whole(r.Context(), lease)
	})
	if err != nil && reply.started { // too late for a status code
		_ = reply.event(map[string]any{"error": openAIError(statusCode(err), err)}) // the caller may be gone
		return nil
	}
	return err
}

func (t *textReply) envelope(object string, origin serving.Origin, choices ...map[string]any) map[string]any {
	return map[string]any{"id": t.id, "object": object, "created": t.created, "model": origin.Model,
		"system_fingerprint": origin.Version + "/" + origin.Variant + "/" + origin.Backend, "choices": append([]map[string]any{}, choices...)}
}

func usageOf(s chat.Summary) map[string]any {
	return map[string]any{"prompt_tokens": s.PromptTokens, "completion_tokens": s.AnswerTokens, "total_tokens": s.PromptTokens + s.AnswerTokens,
		"prompt_tokens_details": map[string]int{"cached_tokens": s.CachedTokens}}
}

func (t *textReply) whole(ctx context.Context, lease *serving.Lease) error {
	var answer chat.Delta
	summary, origin, err := lease.Generate(ctx, t.request, func(_ serving.Origin, d chat.Delta) error {
		answer.Add(d)
		return nil
	})
	if err != nil {
		return err
	}
	choice := t.choice(t, answer, false)
	choice["finish_reason"] = summary.Finish
	body := t.envelope(t.object, origin, choice)
	body["usage"] = usageOf(summary)
	setOrigin(t.w, origin)
	return sendJSON(t.w, http.StatusOK, body)
}

// stream sends nothing before the first token, so that most failures still get their status code.
func (t *textReply) stream(ctx context.Context, lease *serving.Lease) error {
	chunk := func(origin serving.Origin, d chat.Delta, finish any) error {
		choice := t.choice(t, d, true)
		if choice["finish_reason"] = finish; !t.started {
			setOrigin(t.w, origin)
			t.w.Header().Set("Content-Type", "text/event-stream")
			t.w.Header().Set("Cache-Control", "no-cache")
			t.started = true
		}
		return t.event(t.envelope(t.chunkObject, origin, choice))
	}
	summary, origin, err := lease.Generate(ctx, t.request, func(origin serving.Origin, d chat.Delta) error { return chunk(origin, d, nil) })
	if err == nil {
		err = chunk(origin, chat.Delta{}, summary.Finish)
	}
	if err == nil && t.given.StreamOptions.IncludeUsage {
		last := t.envelope(t.chunkObject, origin)
		last["usage"] = usageOf(summary)
		err = t.event(last)
	}
	if err != nil {
		return err
	}
	return t.write([]byte("[DONE]"))
}

func (t *textReply) event(value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return t.write(data)
}

// write takes a caller that reads nothing for transferTimeout to have hung up.
func (t *textReply) write(data []byte) error {
	conn := http.NewResponseController(t.w)
	_ = conn.SetWriteDeadline(time.Now().Add(transferTimeout)) // a closed connection fails the write too
	if _, err := t.w.Write(slices.Concat([]byte("data: "), data, []byte("\n\n"))); err != nil || conn.Flush() != nil {
		return context.Canceled
	}
	return nil
}
