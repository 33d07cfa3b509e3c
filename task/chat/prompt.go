package chat

import (
	"context"
	"errors"
	"slices"
	"strings"

	"edged/task/text/jinja"
	"edged/task/text/ordered"
)

// continuationMark shows where a template has put the end of the message that is to be continued.
const continuationMark = markStart + "end"

// prompt is what the model is given, and what that means for reading its answer.
type prompt struct {
	markup string
	form   *callForm // in which the model was told to write calls
	tags   thoughtTags

	inThought  bool // the answer begins within a thought
	mayThink   bool // the answer may begin with one, even under a constraint
	noThoughts bool // the caller wants none, and the template has no way to say so
}

// converse gives the markup of a conversation, up to where the assistant speaks.
func (t *template) converse(ctx context.Context, r *Request) (prompt, error) {
	if t.err != nil {
		return prompt{}, t.err
	}
	wanted, err := t.thinkingOf(r)
	if err != nil {
		return prompt{}, err
	}
	variables, err := t.variablesOf(r)
	if err != nil {
		return prompt{}, err
	}
	setThinking(variables, wanted, r.Effort)
	p, err := t.fit(ctx, r, variables)
	if err != nil {
		return prompt{}, err
	}
	p.mayThink = wanted != thinkingOff && (t.writesThoughts || t.hasSwitch() || t.tokenizer.Special(t.tags.opening) >= 0)
	if wanted == thinkingOff && p.inThought && !r.Continue {
		p.markup += "\n" + t.tags.closing + "\n\n"
		p.inThought = false
	} else if wanted == thinkingOff {
		p.noThoughts = t.writesThoughts && !t.Reads("enable_thinking")
	}
	return p, nil
}

// variablesOf refuses a variable that would have no effect.
func (t *template) variablesOf(r *Request) (*ordered.Object, error) {
	variables := ordered.Of()
	for _, name := range r.Variables.Keys() {
		value := r.Variables.Get(name)
		switch {
		case slices.Contains([]string{"messages", "tools", "add_generation_prompt", "bos_token", "eos_token"}, name):
			return nil, badInput("chat_template_kwargs.%s is a variable that edged sets: leave it out", name)
		case t.Reads(name):
			variables.Set(name, value)
		case value != nil && !slices.Contains(thinkingSwitches, name):
			return nil, badInput("chat_template_kwargs.%.80s is not a variable that the model's chat template reads: leave it out", name)
		}
	}
	return variables, nil
}

// fit renders the first layout of which the template shows every part.
func (t *template) fit(ctx context.Context, r *Request, variables *ordered.Object) (prompt, error) {
	tools := r.Tools
	if r.NoCalls { // a model that is shown tools calls them
		tools = nil
	}
	render := func(messages []Message, tools []Tool, l layout) (string, error) {
		messages, tools = t.arrange(messages, tools, l)
		if r.Continue {
			messages[len(messages)-1].Content += continuationMark
		}
		return t.render(ctx, messages, tools, variables, !r.Continue)
	}
	probe := markParts(r.Messages, tools)
	var failure error // that of the last layout, since edged has tried to mend those of the others
	for _, l := range t.layouts(r) {
		text, err := render(probe.messages, probe.tools, l)
		if err != nil {
			failure = templateFailure(err)
			if !errors.As(err, new(jinja.Refusal)) {
				break
			}
			continue
		}
		if part := probe.missingFrom(text); part != "" {
			failure = badInput("the model's chat template leaves out %s, so the model would never see it: "+
				"send the conversation without it, or name another template in model.toml's [chat] table", part)
			continue
		}
		p := prompt{form: t.form, tags: t.tags}
		if l.plainTools || t.form == nil {
			p.form = taggedCalls
		}
		// In the probe a message ends in its mark, so only the template can have opened a thought.
		p.inThought = strings.HasSuffix(strings.TrimRight(text, blanks), t.tags.opening)
		p.markup, err = render(r.Messages, tools, l)
		if err != nil {
			return p, templateFailure(err)
		}
		if r.Continue {
			return p.continuing(r.Messages[len(r.Messages)-1])
		}
		return p, nil
	}
	return prompt{}, failure
}

// continuing cuts off whatever the template wrote after the last message's text.
func (p prompt) continuing(last Message) (prompt, error) {
	end := strings.LastIndex(p.markup, continuationMark)
	if end < 0 {
		return p, badInput("continue_final_message: the model's chat template leaves out the last message")
	}
	p.markup = p.markup[:end]
	p.inThought = p.tags.leavesOpen(last.Content)
	return p, nil
}

func templateFailure(err error) error {
	if refusal := jinja.Refusal(""); errors.As(err, &refusal) {
		return badInput("the model's chat template refuses these messages: %.300s", strings.ToValidUTF8(string(refusal), ""))
	}
	return badInput("the model's chat template fails on these messages: %w", err)
}

// tokens is the prompt that the model sees. The prompt that it also returns has no markup any more.
func (m *Model) tokens(ctx context.Context, r *Request) (ids []int32, p prompt, err error) {
	t := m.Tokenizer
	if r.Tokens != nil {
		if i := slices.IndexFunc(r.Tokens, func(id int32) bool { return id < 0 || int(id) >= t.Size() }); i >= 0 {
			return nil, p, badInput("the prompt holds token %d, but the model's tokens are 0 to %d", r.Tokens[i], t.Size()-1)
		}
		return slices.Clone(r.Tokens), p, nil
	}
	text, encode := r.Prompt, t.Encode
	if r.Messages != nil {
		p, err = m.template.converse(ctx, r)
		if err != nil {
			return nil, p, err
		}
		text, encode = p.markup, t.EncodeMarkup
		p.markup = ""
	}
	if len(text) > min(m.Context*t.Longest(), maxPromptBytes) {
		return nil, p, m.tooLong("%d bytes", len(text))
	}
	ids = encode(text)
	if t.AddBOS && (len(ids) == 0 || ids[0] != t.BOS) || len(ids) == 0 && t.BOS >= 0 {
		ids = slices.Insert(ids, 0, t.BOS)
	}
	return ids, p, nil
}
