package embed

import (
	"cmp"
	"context"
	"math"

	"edged/engine"
	"edged/task"
)

func (e *embedder) Prepare(_ context.Context, request task.Request) (task.Job, error) {
	switch {
	case request.Texts == nil:
		return nil, task.BadInput(`the model takes text, not an image: send {"input": ["a text"]} as application/json, or one text as text/plain`)
	case len(request.Texts) == 0 || len(request.Texts) > MaxTexts:
		return nil, task.BadInput("the request has %d texts: send 1 to %d", len(request.Texts), MaxTexts)
	case request.Dimensions > e.width:
		return nil, task.BadInput("dimensions is %d, but the model gives %d: ask for no more", request.Dimensions, e.width)
	}
	texts, truncated, err := e.tokenize(request)
	if err != nil {
		return nil, err
	}
	answer := task.Answer{Truncated: task.Truncation{Texts: truncated}}
	return &job{embedder: e, waiting: texts, dimensions: cmp.Or(request.Dimensions, e.width), answer: answer}, nil
}

// tokenize refuses a request before any of its texts has cost a run.
func (e *embedder) tokenize(request task.Request) (texts [][]int32, truncated []int, _ error) {
	mayCut := *cmp.Or(request.Truncate, &e.settings.Truncate)
	for i, text := range request.Texts {
		ids, whole := e.tokenizer.Encode(e.settings.Prompt+text, e.longest)
		if !whole && !mayCut {
			all, _ := e.tokenizer.Encode(e.settings.Prompt+text, math.MaxInt)
			err := task.BadInput("the text is too long: the model's maximum context length is %d tokens, but input %d has %d: split it, or set truncate to true to embed only its start",
				e.longest, i, len(all))
			return nil, nil, task.Mark(err, ErrTextTooLong)
		}
		if !whole {
			truncated = append(truncated, i)
		}
		texts = append(texts, ids)
	}
	return texts, truncated, nil
}

// job takes a run for each text.
type job struct {
	embedder   *embedder
	waiting    [][]int32
	dimensions int
	answer     task.Answer
}

func (j *job) Next() (task.Call, bool) {
	if len(j.waiting) == 0 {
		return task.Call{}, false
	}
	return j.embedder.call(j.waiting[0]), true
}

func (j *job) Read(outputs []engine.Tensor) error {
	ids := j.waiting[0]
	j.waiting = j.waiting[1:]
	vector, err := j.embedder.vector(ids, outputs)
	if err != nil {
		return err
	}
	j.answer.Embeddings = append(j.answer.Embeddings, j.embedder.finish(vector[:min(j.dimensions, len(vector))]))
	j.answer.Tokens += len(ids)
	return nil
}

func (j *job) Finish() (task.Answer, error) { return j.answer, nil }

func (j *job) Close() {}
