package chat

import (
	"strings"

	"edged/task/text/ordered"
)

// thoughtTags enclose what a model thinks before it answers.
type thoughtTags struct{ opening, closing string }

var (
	thinkTags        = thoughtTags{"<think>", "</think>"}
	mistralThinkTags = thoughtTags{"[THINK]", "[/THINK]"}
)

// The variables by which templates turn thinking on and off, and the one that says how much.
var thinkingSwitches = []string{"enable_thinking", "thinking"}

const effortVariable = "reasoning_effort"

// thinking is whether a caller wants the model to think.
type thinking int

const (
	thinkingUnsaid thinking = iota
	thinkingOn
	thinkingOff
)

func thinkingIf(on bool) thinking {
	if on {
		return thinkingOn
	}
	return thinkingOff
}

// hasSwitch reports whether the template itself can turn thinking off.
func (t *template) hasSwitch() bool { return t.Reads("enable_thinking") || t.Reads(effortVariable) }

// thinkingOf refuses a wish that contradicts itself, or that the model cannot meet.
func (t *template) thinkingOf(r *Request) (thinking, error) {
	wanted, field := thinkingUnsaid, effortVariable
	if r.Effort != "" {
		wanted = thinkingIf(r.Effort != "none" && r.Effort != "minimal")
	}
	for _, name := range thinkingSwitches {
		value := r.Variables.Get(name)
		if value == nil {
			continue
		}
		on, ok := value.(bool)
		if !ok {
			return 0, badInput("chat_template_kwargs.%s must be true or false", name)
		}
		if wanted != thinkingUnsaid && wanted != thinkingIf(on) {
			return 0, badInput("%s and chat_template_kwargs.%s disagree: give one of them", field, name)
		}
		wanted, field = thinkingIf(on), "chat_template_kwargs."+name
	}
	if given := r.Variables.Get(effortVariable); given != nil && r.Effort != "" && given != any(r.Effort) {
		return 0, badInput("reasoning_effort and chat_template_kwargs.reasoning_effort disagree: give one of them")
	}
	if wanted == thinkingOn && !t.writesThoughts && !t.hasSwitch() && !t.Reads("thinking") {
		return 0, badInput("%s asks the model to think, but its chat template knows no thinking: leave it out", field)
	}
	return wanted, nil
}

// setThinking passes the wish to a template under each name that one may read.
func setThinking(variables *ordered.Object, wanted thinking, effort string) {
	if wanted != thinkingUnsaid {
		for _, name := range thinkingSwitches {
			variables.Set(name, wanted == thinkingOn)
		}
	}
	if effort != "" {
		variables.Set(effortVariable, effort)
	}
}

// leavesOpen reports whether the start of an answer ends within a thought.
func (t thoughtTags) leavesOpen(answer string) bool {
	return strings.HasPrefix(strings.TrimLeft(answer, blanks), t.opening) && !strings.Contains(answer, t.closing)
}
