package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"edged/agent/internal/serving"
	"edged/task/chat"
)

// textRoute is what differs between chat and completions.
type textRoute struct {
	idPrefix, object, chunkObject string
	fields                        string // that a request may hold
	read                          func(*textRequest) (chat.Request, error)
	// choice is a whole answer, or with streamed, a part of one.
	choice func(reply *textReply, d chat.Delta, streamed bool) map[string]any
}

func (s *server) chatCompletions(w http.ResponseWriter, r *http.Request) error {
	return s.generate(w, r, textRoute{"chatcmpl-", "chat.completion", "chat.completion.chunk", chatFields, (*textRequest).conversation, chatChoice})
}

func (s *server) completions(w http.ResponseWriter, r *http.Request) error {
	return s.generate(w, r, textRoute{"cmpl-", "text_completion", "text_completion", completionFields, (*textRequest).completion, completionChoice})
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
	c := callOf(r)
	reply := &textReply{textRoute: route, w: w, id: route.idPrefix + rand.Text(), created: time.Now().Unix()}
	if err := reply.decode(c, r); err != nil {
		return err
	}
	answer := reply.whole
	if reply.given.Stream {
		answer = reply.stream
	}
	err := answer(c, r)
	if err == nil {
		c.answered()
	}
	if err != nil && reply.started { // too late for a status code
		_ = reply.event(map[string]any{"error": openAIError(statusCode(err), err)}) // the caller may be gone
		return nil
	}
	return err
}

func (t *textReply) decode(c *call, r *http.Request) error {
	body, err := c.textBody(r)
	if err != nil {
		return err
	}
	t.given, err = decodeTextRequest(body, t.fields)
	if err != nil {
		return err
	}
	c.lane = t.given.Model
	t.request, err = t.read(t.given)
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

// generation is how an answer ended.
type generation struct {
	chat.Summary
	origin serving.Origin
}

// run has the model write the answer. show must not wait for the caller.
func (t *textReply) run(c *call, r *http.Request, show func(serving.Origin, chat.Delta)) (generation, error) {
	return withLease(c, r, func(lease *serving.Lease) (generation, error) {
		summary, origin, err := lease.Generate(r.Context(), t.request, func(origin serving.Origin, d chat.Delta) error {
			show(origin, d)
			return nil
		})
		return generation{summary, origin}, err
	})
}

func (t *textReply) whole(c *call, r *http.Request) error {
	var answer chat.Delta
	result, err := t.run(c, r, func(_ serving.Origin, d chat.Delta) { answer.Add(d) })
	if err != nil {
		return err
	}
	if err := c.reserveAnswer(r, len(answer.Thought)+len(answer.Text)+bytesPerLogProb*len(answer.LogProbs)*(1+t.request.TopLogProbs)); err != nil {
		return err
	}
	choice := t.choice(t, answer, false)
	choice["finish_reason"] = result.Finish
	body := t.envelope(t.object, result.origin, choice)
	body["usage"] = usageOf(result.Summary)
	setOrigin(t.w, result.origin)
	return sendJSON(t.w, http.StatusOK, body)
}

// stream sends nothing before the first token, so that most failures still get their status code.
// The model writes to a backlog, so it finishes and gives up its place however slowly the caller reads.
func (t *textReply) stream(c *call, r *http.Request) error {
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
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	unsent := newBacklog()
	var result generation
	var failure error
	go func() {
		defer unsent.close()
		defer recoverAs(&failure)
		result, failure = t.run(c, r.WithContext(ctx), unsent.add)
	}()
	var err error
	for origin, d := range unsent.drain {
		if err == nil {
			err = chunk(origin, d, nil)
		}
		if err != nil {
			stop()
		}
	}
	err = cmp.Or(err, failure)
	if err == nil {
		err = chunk(result.origin, chat.Delta{}, result.Finish)
	}
	if err == nil && t.given.StreamOptions.IncludeUsage {
		last := t.envelope(t.chunkObject, result.origin)
		last["usage"] = usageOf(result.Summary)
		err = t.event(last)
	}
	if err != nil {
		return err
	}
	return t.write([]byte("[DONE]"))
}

// recoverAs keeps a panic outside the handler's goroutine from ending the daemon, as net/http does inside it.
func recoverAs(err *error) {
	if caught := recover(); caught != nil {
		*err = fmt.Errorf("edged failed on this request: %v", caught)
	}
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
