package chat

import (
	"crypto/rand"
	"encoding/json"
	"strings"
)

// maxNamedHead bounds what stands between [TOOL_CALLS] and the arguments: a name, an ID and their tags.
const maxNamedHead = 160

// section is the text from a tag that opens calls to the one that closes them.
type section struct {
	form *callForm
	raw  string // all of it
	gap  string // since the last object

	object jsonObject
	name   string // that stood before the object, which is then only the arguments
	// reachedArguments reports that the object has named an offered tool, and begun its arguments.
	reachedArguments bool

	calls  []Call
	others string // the objects that are not calls to an offered tool
}

func (s *section) isEmpty() bool { return s.calls == nil && s.others == "" }

// jsonObject finds the end of an object that arrives byte by byte.
type jsonObject struct {
	text              string
	depth             int
	inString, escaped bool
}

func (o *jsonObject) add(next string) {
	o.text += next
	switch {
	case o.escaped:
		o.escaped = false
	case next == `"`:
		o.inString = !o.inString
	case o.inString:
		o.escaped = next == `\`
	case next == "{":
		o.depth++
	case next == "}":
		o.depth--
	}
}

// awaitsArguments reports whether the object is a call up to its arguments, and for which tool.
func (o *jsonObject) awaitsArguments() (name string, _ bool) {
	key, found := strings.CutSuffix(o.text, ":")
	if !found || o.inString || o.depth != 1 {
		return "", false
	}
	key = strings.TrimRight(key, blanks)
	if !strings.HasSuffix(key, `"arguments"`) && !strings.HasSuffix(key, `"parameters"`) {
		return "", false
	}
	call, ok := parseCall(o.text+"{}}", true)
	return call.Name, ok
}

func (r *reader) beginCalls(form *callForm) {
	r.unread.Text += r.text.flush()
	r.phase = inCalls
	r.section = section{form: form, raw: form.opening}
	switch {
	case form == bareCalls: // it may yet be the answer that a schema describes
	case r.request.MustCall:
		r.rest = r.constraint.afterOpening
	default:
		r.rest = nil
	}
}

func (r *reader) readCalls(next string) {
	s := &r.section
	s.raw += next
	if s.object.depth > 0 {
		r.readObject(next)
		return
	}
	s.gap += next
	word := strings.TrimLeft(s.gap, blanks+s.form.separators)
	mayBeName := s.form.opening == namedCalls.opening && s.isEmpty() && len(word) < maxNamedHead
	switch {
	case word == "":
	case word == "{" && r.request.OneCall && s.calls != nil:
		r.endCalls("")
	case word == "{":
		r.beginObject("")
	case word == s.form.closing:
		r.endCalls("")
	case strings.HasPrefix(s.form.closing, word):
	case mayBeName && next == "{":
		name, _, _ := strings.Cut(strings.TrimSuffix(word, "{"), "[")
		r.beginObject(name)
	case mayBeName && (!strings.Contains(blanks, next) || strings.HasSuffix(word, argumentsTag+" ")):
	default:
		r.endCalls(word)
	}
}

func (r *reader) beginObject(name string) {
	s := &r.section
	s.gap = ""
	s.name = name
	s.object = jsonObject{text: "{", depth: 1}
	s.reachedArguments = false
	if name != "" {
		r.beginArguments(name, "{")
	}
}

// beginArguments holds the model to a strict tool's schema. By now it has chosen the tool freely.
func (r *reader) beginArguments(name, written string) {
	if !r.request.offers(name) {
		return
	}
	r.section.reachedArguments = true
	if r.constraint != nil && !r.request.MustCall && !r.request.NoCalls {
		r.rest = nil
		if arguments := r.constraint.strict[name]; arguments != nil {
			r.rest = r.constraint.After(arguments, written)
		}
	}
}

func (r *reader) readObject(next string) {
	s := &r.section
	if next == "<" && !s.object.inString { // a closing tag, though a brace is missing
		r.endObject()
		s.gap = next
		if s.form != taggedCalls && r.phase == inCalls {
			r.endCalls(next)
		}
		return
	}
	s.object.add(next)
	if s.reachedArguments && r.rest != nil && !r.request.MustCall && !r.request.NoCalls && r.rest.Finished() {
		r.rest = nil
	}
	if s.object.depth == 0 {
		r.endObject()
	} else if name, ok := s.object.awaitsArguments(); ok && s.name == "" {
		r.beginArguments(name, "")
	}
}

func (r *reader) endObject() {
	s := &r.section
	call, ok := parseCall(s.object.text, s.form == bareCalls)
	if s.name != "" {
		call, ok = Call{Name: s.name, Arguments: s.object.text}, json.Valid([]byte(s.object.text))
	}
	ok = ok && r.request.offers(call.Name) && r.constraint.accepts(call)
	if ok {
		call.ID = "call_" + rand.Text()
		call.Arguments = strings.ToValidUTF8(call.Arguments, "\uFFFD")
		s.calls = append(s.calls, call)
	} else {
		s.others += s.name + s.object.text
	}
	s.object = jsonObject{}
	if s.form == bareCalls {
		if !ok {
			r.endCalls("")
		}
	} else if s.name != "" || ok && r.request.OneCall {
		r.endCalls("")
	}
}

// endCalls sorts the section into calls and text. after is the end of what was read, and no part of the section.
func (r *reader) endCalls(after string) {
	s := r.section
	r.section = section{}
	r.phase = inLead
	raw := strings.TrimSuffix(s.raw, after)
	// Bare JSON is a call only when it is the whole answer.
	isProse := s.form == bareCalls && (s.others != "" || after != "" && !r.request.leavesNoFreeText())
	switch {
	case isProse || s.isEmpty():
		r.showInstead(raw)
	case r.request.NoCalls:
	case s.calls == nil:
		r.showInstead(raw)
	default:
		r.rest = nil
		r.calls = append(r.calls, s.calls...)
		if s.others != "" {
			r.showInstead(s.others)
		}
		r.complete = r.request.OneCall
	}
	r.read(after)
}

// showInstead gives as text what looked like a call and is none.
func (r *reader) showInstead(text string) {
	r.phase = inText
	if r.request.leavesNoFreeText() && !r.constraint.matches(r.constraint.value, text) {
		r.err = badInput("the model wrote %.200q, which is no call to an offered tool and does not fit the answer's format: ask again, or offer that tool", text)
		return
	}
	r.show(text)
}

// finishCalls keeps the calls that are whole. One that was cut off is neither a call nor text.
func (r *reader) finishCalls(cut bool) {
	s := &r.section
	unfinished := s.object.depth > 0
	switch {
	case cut && s.isEmpty():
		if s.form == bareCalls && !s.reachedArguments && !r.request.MustCall {
			r.show(s.raw)
		}
		return
	case unfinished && !cut:
		r.endObject()
	}
	if r.phase == inCalls {
		r.endCalls("")
	}
}

// parseCall reads an object of a name and arguments, and nothing else that means anything.
func parseCall(text string, needsArguments bool) (call Call, ok bool) {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &fields) != nil || json.Unmarshal(fields["name"], &call.Name) != nil {
		return call, false
	}
	for key, value := range fields {
		switch {
		case key == "name" || key == "id" || key == "type" && string(value) == `"function"`:
		case (key == "arguments" || key == "parameters") && call.Arguments == "":
			call.Arguments = string(value)
		default:
			return call, false
		}
	}
	if !needsArguments && (call.Arguments == "" || call.Arguments == "null") {
		call.Arguments = "{}"
	}
	var quoted string // as OpenAI's own answers have them, which some models imitate
	if json.Unmarshal([]byte(call.Arguments), &quoted) == nil {
		call.Arguments = quoted
	}
	return call, strings.HasPrefix(call.Arguments, "{") && json.Valid([]byte(call.Arguments))
}
