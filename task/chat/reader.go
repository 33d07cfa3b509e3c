package chat

import (
	"slices"
	"strings"

	"edged/task/text/grammar"
)

const blanks = " \t\r\n"

// phase is the part of an answer that a reader is in.
type phase int

const (
	inLead phase = iota // at the start, or after a thought or a call
	inThought
	inText
	inCalls
)

// reader sorts what a model writes into thoughts, text and calls, and follows the constraint meanwhile.
// It goes byte by byte, so the result does not depend on where tokens end.
// A copy can try a token without changing the original.
type reader struct {
	request    *Request
	tags       thoughtTags // empty for a plain completion
	forms      []*callForm // in which calls are recognised
	constraint *constraint // nil if the model writes freely throughout
	noThoughts bool        // a token that opens a thought is astray

	phase phase
	held  string        // may yet prove to be a tag
	rest  *grammar.Term // what may follow; nil while the model writes freely

	text, thought holder
	section       section
	calls         []Call
	unread        Delta

	hasText, hasThought bool
	thoughtBegun        bool // the current thought has more than white space
	inAside             bool // between thought tags in the middle of the text, where nothing is a call
	astray              bool // the constraint forbids what was written
	complete            bool // the answer has all that was asked for
	err                 error
}

func (r *reader) ended() bool { return r.complete || r.text.stopped || r.astray || r.err != nil }

// add takes the text of one token.
func (r *reader) add(piece string) {
	for i := 0; i < len(piece) && !r.ended(); i++ {
		next := piece[i : i+1]
		if r.rest != nil {
			r.rest = r.constraint.After(r.rest, next)
			r.astray = r.rest == nil
		}
		r.read(next)
	}
	if r.rest != nil && r.rest.Finished() {
		r.complete = true
	}
}

// read does not consult the constraint, so it can also take again what was held.
func (r *reader) read(text string) {
	for i := 0; i < len(text) && !r.ended(); i++ {
		next := text[i : i+1]
		switch r.phase {
		case inLead:
			r.readLead(next)
		case inThought:
			r.readThought(next)
		case inText:
			r.readText(next)
		case inCalls:
			r.readCalls(next)
		}
	}
}

// mayEnd reports whether the constraint lets the model end its answer here.
func (r *reader) mayEnd() bool {
	if r.rest != nil {
		return r.rest.Complete()
	}
	return r.phase != inThought || r.constraint.afterThought == nil
}

// take returns what has been sorted since it was last called.
func (r *reader) take() Delta {
	d := r.unread
	r.unread = Delta{}
	return d
}

func (r *reader) takeHeld() string {
	held := r.held
	r.held = ""
	return held
}

func (r *reader) show(text string) {
	r.hasText = true
	r.unread.Text += r.text.add(text)
}

func (r *reader) readLead(next string) {
	r.held += next
	word := r.held
	if !r.request.choosesSpace() {
		word = strings.TrimLeft(word, blanks)
	}
	switch {
	case word == "":
	case word == r.tags.opening:
		r.held = ""
		r.astray = r.noThoughts
		r.beginThought()
	case word == "{" && slices.Contains(r.forms, bareCalls) && !r.hasText && r.calls == nil:
		r.held = ""
		r.beginCalls(bareCalls)
		r.read(word)
	case r.formOpenedBy(word) != nil:
		r.held = ""
		r.beginCalls(r.formOpenedBy(word))
	case r.beginsTag(word):
	case r.calls != nil && r.request.leavesNoFreeText():
		r.complete = true
	default:
		r.phase = inText
		r.read(r.takeLead())
	}
}

// takeLead returns what is held, less the white space that is no part of the text.
func (r *reader) takeLead() string {
	held := r.takeHeld()
	switch {
	case r.hasText || r.request.choosesSpace():
		return held
	case r.hasThought || r.calls != nil || r.request.leavesNoFreeText():
		return strings.TrimLeft(held, blanks)
	}
	return strings.TrimPrefix(held, " ") // SentencePiece begins a word with its space
}

func (r *reader) formOpenedBy(word string) *callForm {
	for _, form := range r.forms {
		if form.opening == word {
			return form
		}
	}
	return nil
}

// beginsTag reports whether more text could make word open a thought or a call.
func (r *reader) beginsTag(word string) bool {
	return strings.HasPrefix(r.tags.opening, word) ||
		slices.ContainsFunc(r.forms, func(form *callForm) bool { return strings.HasPrefix(form.opening, word) })
}

func (r *reader) beginThought() {
	r.phase = inThought
	r.rest = nil
	r.hasThought = true
	r.thoughtBegun = false
}

// readThought holds white space back too, since a thought is trimmed.
func (r *reader) readThought(next string) {
	r.held += next
	word := strings.TrimLeft(r.held, blanks)
	switch {
	case word == r.tags.closing:
		r.held = ""
		r.phase = inLead
		if r.constraint != nil && r.calls == nil {
			r.rest = r.constraint.afterThought
		}
	case !strings.HasPrefix(r.tags.closing, word):
		r.think(strings.TrimSuffix(r.takeHeld(), word[1:]))
		r.read(word[1:])
	}
}

func (r *reader) think(text string) {
	if !r.thoughtBegun {
		text = strings.TrimLeft(text, blanks)
	}
	r.thoughtBegun = true
	r.unread.Thought += r.thought.add(text)
}

// readText leaves thought tags in the text, where they may be only a mention.
func (r *reader) readText(next string) {
	if r.forms == nil || r.request.hasFormat() {
		r.show(next)
		return
	}
	r.held += next
	toggle := r.tags.opening
	if r.inAside {
		toggle = r.tags.closing
	}
	switch {
	case r.held == toggle:
		r.inAside = !r.inAside
		r.show(r.takeHeld())
	case strings.HasPrefix(toggle, r.held):
	case !r.inAside && r.formOpenedBy(r.held) != nil:
		r.beginCalls(r.formOpenedBy(r.takeHeld()))
	case !r.inAside && r.beginsTag(r.held):
	default:
		held := r.takeHeld()
		r.show(held[:1])
		r.read(held[1:])
	}
}

// finish settles what is still held. cut means that the tokens ran out.
func (r *reader) finish(cut bool) {
	if r.phase == inCalls {
		r.finishCalls(cut)
	}
	switch {
	case r.phase == inThought:
		r.think(strings.TrimRight(r.takeHeld(), blanks))
	case r.phase == inText:
		r.show(r.takeHeld())
	case r.phase == inLead && r.calls == nil && !r.request.MustCall:
		r.show(r.takeLead())
	}
	r.unread.Thought += r.thought.flush()
	r.unread.Text += r.text.flush()
	r.unread.Calls = r.calls
}
