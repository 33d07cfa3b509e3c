package jinja

import (
	"slices"
	"strings"

	"edged/task/text/ordered"
)

// flow is how a statement ends.
type flow int

const (
	onward flow = iota
	breaking
	continuing
)

type statement func(*scope) flow

func nothing(*scope) flow { return onward }

// block reads statements up to one of the closing tags, whose name it takes and returns.
func (p *parser) block(closing ...string) (_ statement, closedBy string) {
	defer p.nest()()
	var statements []statement
	var lines []int
	for closedBy == "" && len(p.tokens) > 0 {
		var next statement
		t := p.take()
		switch {
		case t.kind == rawText && t.text == "":
			continue
		case t.kind == rawText:
			next = output(constant(t.text))
		case t.text == "{{":
			next = output(p.tuple())
			p.expect("}}")
		case p.at(closing...):
			closedBy = p.take().text
			continue
		default:
			next = p.tag(p.name())
		}
		statements, lines = append(statements, next), append(lines, t.line)
	}
	if closedBy == "" && closing != nil {
		fail("an {%% %s %%} is missing", closing[0])
	}
	return func(s *scope) flow {
		for i, next := range statements {
			s.line = lines[i]
			s.spend(stepCost)
			if f := next(s); f != onward {
				return f
			}
		}
		return onward
	}, closedBy
}

// body reads the rest of a tag, what it encloses, and its closing tag.
func (p *parser) body(closing string) statement {
	p.expect("%}")
	body, _ := p.block(closing)
	p.expect("%}")
	return body
}

func output(value expression) statement {
	return func(s *scope) flow {
		s.write(s.text(value(s)))
		return onward
	}
}

func (p *parser) tag(name string) statement {
	switch name {
	case "if":
		return p.conditional()
	case "for":
		return p.loop()
	case "set":
		return p.assignment()
	case "macro":
		return p.macro()
	case "generation": // marks the assistant's words for training
		return p.body("endgeneration")
	case "filter":
		filter, body := p.filter(), p.body("endfilter")
		return output(func(s *scope) any { return filter(s, s.child().capture(body)) })
	case "break", "continue":
		p.expect("%}")
		f := map[string]flow{"break": breaking, "continue": continuing}[name]
		return func(*scope) flow { return f }
	}
	if strings.HasPrefix(name, "end") || name == "else" || name == "elif" {
		fail("{%% %.40s %%} is out of place", name)
	}
	unsupported("tag", name)
	return nil
}

func (p *parser) conditional() statement {
	defer p.nest()()
	condition := p.expression()
	p.expect("%}")
	then, closedBy := p.block("endif", "elif", "else")
	otherwise := nothing
	switch closedBy {
	case "elif":
		otherwise = p.conditional()
	case "else":
		otherwise = p.body("endif")
	default:
		p.expect("%}")
	}
	return func(s *scope) flow {
		if truth(condition(s)) {
			return then(s)
		}
		return otherwise(s)
	}
}

// target reads the left side of a for or a set.
func (p *parser) target() func(*scope, any) {
	bracketed := p.accept("(")
	names := []string{p.name()}
	if p.accept(".") {
		field := p.name()
		return func(s *scope, value any) {
			ns, ok := s.get(names[0]).(namespace)
			if !ok {
				fail("%s is not a namespace", names[0])
			}
			ns.Set(field, value)
		}
	}
	for p.accept(",") {
		names = append(names, p.name())
	}
	if bracketed {
		p.expect(")")
	}
	return func(s *scope, value any) {
		values := []any{value}
		if len(names) > 1 {
			values = s.items(value)
		}
		if len(values) != len(names) {
			fail("cannot unpack %d values into %d names", len(values), len(names))
		}
		for i, name := range names {
			s.set(name, values[i])
		}
	}
}

func (p *parser) assignment() statement {
	assign := p.target()
	var value expression
	if p.accept("=") {
		value = p.tuple()
		p.expect("%}")
	} else {
		var body statement
		value = p.filters(func(s *scope) any { return s.child().capture(body) })
		body = p.body("endset")
	}
	return func(s *scope) flow {
		assign(s, value(s))
		return onward
	}
}

func (p *parser) loop() statement {
	assign := p.target()
	p.expect("in")
	source, wanted := p.binary(0), expression(nil)
	if p.accept("if") {
		wanted = p.expression()
	}
	p.expect("%}")
	body, closedBy := p.block("endfor", "else")
	otherwise := nothing
	if closedBy == "else" {
		otherwise = p.body("endfor")
	} else {
		p.expect("%}")
	}
	return func(s *scope) flow {
		enter := func(item any) *scope {
			inner := s.child()
			assign(inner, item)
			return inner
		}
		items := s.items(source(s))
		if wanted != nil {
			items = slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !truth(wanted(enter(item))) })
		}
		if len(items) == 0 {
			return otherwise(s)
		}
		for i, item := range items {
			inner := enter(item)
			if inner.set("loop", &loopState{items, i}); body(inner) == breaking {
				break
			}
		}
		return onward
	}
}

type loopState struct {
	items []any
	index int
}

func (l *loopState) field(name string) any {
	i, n := l.index, len(l.items)
	switch {
	case name == "index0":
		return int64(i)
	case name == "index":
		return int64(i + 1)
	case name == "revindex0":
		return int64(n - i - 1)
	case name == "revindex":
		return int64(n - i)
	case name == "length":
		return int64(n)
	case name == "first":
		return i == 0
	case name == "last":
		return i == n-1
	case name == "previtem" && i > 0:
		return l.items[i-1]
	case name == "nextitem" && i < n-1:
		return l.items[i+1]
	}
	return undefined(name)
}

func (p *parser) macro() statement {
	name := p.name()
	var parameters []string
	var defaults []expression
	p.expect("(")
	p.list(")", func() {
		parameter := p.name()
		fallback := constant(undefined(parameter))
		if p.accept("=") {
			fallback = p.expression()
		}
		parameters, defaults = append(parameters, parameter), append(defaults, fallback)
	})
	body := p.body("endmacro")
	return func(home *scope) flow {
		home.set(name, function(func(a arguments) any {
			if home.calls++; home.calls > maxCalls {
				fail("macros call one another more than %d deep", maxCalls)
			}
			defer func() { home.calls-- }()
			inner := home.child()
			for i, parameter := range parameters {
				inner.spend(stepCost)
				value, given := a.lookup(i, parameter)
				if !given {
					value = defaults[i](inner)
				}
				inner.set(parameter, value)
			}
			return inner.capture(body)
		}))
		return onward
	}
}

// namespace is the one thing that a loop's body can change for the code after it.
type namespace struct{ *ordered.Object }
