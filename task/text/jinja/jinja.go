// Package jinja renders chat templates as transformers does: Jinja with trim_blocks,
// lstrip_blocks and loop controls, and with no way to read a file.
//
// Every step and every byte that a template makes is charged to a budget, so none
// can hang or exhaust the daemon. Go's Jinja libraries cannot be interrupted.
package jinja

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"edged/task/text/ordered"
)

// The limits of one template, and of one rendering.
const (
	maxSource = 256 << 10
	maxDepth  = 100     // of the source's nesting
	maxCalls  = 32      // macros within macros
	MaxOutput = 4 << 20 // bytes, which also bounds every string on the way
	maxSpend  = 128 << 20
	maxTime   = 2 * time.Second

	stepCost = 16 // against a byte's 1
)

// Template is safe for concurrent use.
type Template struct {
	body  statement
	names map[string]bool
}

// Reads reports whether a variable of this name appears in any of the template's expressions.
func (t *Template) Reads(name string) bool { return t.names[name] }

// Refusal is a template's own raise_exception.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// failure unwinds the parser or a rendering.
type failure struct{ error }

func fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func unsupported(kind, name string) {
	fail("the %s %.40q is an %w", kind, name, errors.ErrUnsupported)
}

func catch(err *error, line *int) {
	switch caught := recover().(type) {
	case nil:
	case failure:
		*err = fmt.Errorf("line %d: %w", *line, caught.error)
	case Refusal:
		*err = caught
	default:
		panic(caught)
	}
}

// Parse reads a template. What edged's Jinja lacks gives an error matching errors.ErrUnsupported.
func Parse(source string) (_ *Template, err error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("it is longer than the limit of %d KiB", maxSource>>10)
	}
	p := &parser{line: 1, names: map[string]bool{}}
	defer catch(&err, &p.line)
	p.scan(strings.TrimSuffix(strings.ReplaceAll(source, "\r\n", "\n"), "\n"))
	body, _ := p.block()
	return &Template{body, p.names}, nil
}

// Render leaves the variables as they were. It stops soon after ctx ends.
func (t *Template) Render(ctx context.Context, variables *ordered.Object) (text string, err error) {
	r := &run{ctx: ctx, out: &strings.Builder{}, deadline: time.Now().Add(maxTime)}
	defer catch(&err, &r.line)
	top := &scope{run: r}
	for _, name := range variables.Keys() {
		top.set(name, r.copy(variables.Get(name)))
	}
	t.body(top)
	return r.out.String(), nil
}

// run is the state of one rendering.
type run struct {
	ctx          context.Context
	out          *strings.Builder
	line, calls  int
	spent, check int
	deadline     time.Time
}

func (r *run) spend(cost int) {
	if r.spent += cost; r.spent < r.check {
		return
	}
	if err := r.ctx.Err(); err != nil {
		fail("%w", err)
	}
	if r.check = r.spent + 1<<16; r.spent > maxSpend || time.Now().After(r.deadline) {
		fail("it does too much work: the limits are %s and %d million steps", maxTime, maxSpend/stepCost>>20)
	}
}

// reserve comes before making a string of that size.
func (r *run) reserve(size int) {
	if size > MaxOutput || size < 0 {
		fail("it makes a text longer than the limit of %d MiB", MaxOutput>>20)
	}
	r.spend(size / 4)
}

func (r *run) write(text string) {
	if r.out.Len()+len(text) > MaxOutput {
		r.reserve(MaxOutput + 1)
	}
	r.spend(len(text))
	r.out.WriteString(text)
}

func (r *run) copy(value any) any {
	return ordered.MapStrings(value, func(s string) string { return s })
}

// capture returns what body writes.
func (s *scope) capture(body statement) string {
	outer := s.out
	s.out = &strings.Builder{}
	defer func() { s.out = outer }()
	body(s)
	return s.out.String()
}

type scope struct {
	*run
	parent *scope
	names  map[string]any
}

func (s *scope) child() *scope {
	s.spend(4 * stepCost)
	return &scope{run: s.run, parent: s}
}

func (s *scope) set(name string, value any) {
	if s.names == nil {
		s.names = map[string]any{}
	}
	s.names[name] = value
}

func (s *scope) get(name string) any {
	for ; s != nil; s = s.parent {
		if value, ok := s.names[name]; ok {
			return value
		}
	}
	if f := global(name); f != nil {
		return f
	}
	return undefined(name)
}
