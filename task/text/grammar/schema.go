package grammar

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"edged/task/text/ordered"
)

const (
	maxSchemaDepth = 100 // references included
	maxSchemas     = 20000

	// Costs in steps.
	partSteps = 256 // of looking at a schema's keywords
	byteSteps = 4   // of writing JSON
)

var errTooLarge = fmt.Errorf("compiling it takes more than the limit of %d million steps: "+
	"simplify it, above all its allOf, anyOf, patterns and optional properties", maxSteps>>20)

// Keywords that constrain a value: those that are followed, and those that are refused
// because a value that breaks them might be written. Any other only describes.
var (
	followed = strings.Fields(`type enum const $ref allOf anyOf oneOf properties required additionalProperties items prefixItems
		minItems maxItems minLength maxLength pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`)
	refused = strings.Fields(`not if patternProperties propertyNames minProperties maxProperties dependencies dependentRequired
		dependentSchemas uniqueItems contains unevaluatedItems unevaluatedProperties $dynamicRef`)
)

// schema is one node, and where it stands.
type schema struct {
	*ordered.Object
	path string
}

type refusal struct{ error }

func (s schema) refuse(format string, args ...any) {
	panic(refusal{fmt.Errorf("at %.200s: %s", s.path, fmt.Sprintf(format, args...))})
}

// field is a keyword's value, which must be of that type if it is there.
func field[T any](s schema, key, wanted string) T {
	value, ok := s.Get(key).(T)
	if !ok && s.Get(key) != nil {
		s.refuse("%s must be %s", key, wanted)
	}
	return value
}

func (s schema) number(key string) (float64, bool) {
	if n, ok := s.Get(key).(int64); ok {
		return float64(n), true
	}
	return field[float64](s, key, "a number"), s.Get(key) != nil
}

func (s schema) count(key string, fallback int) int {
	n, ok := s.number(key)
	if !ok {
		return fallback
	}
	if n < 0 {
		s.refuse("%s must not be negative", key)
	}
	return int(min(n, 1<<30))
}

func (s schema) has(key string) bool {
	_, ok := s.Lookup(key)
	return ok
}

// without keeps the other keywords that constrain.
func (c *compiler) without(s schema, unwanted string) schema {
	c.spend(partSteps + 2*lookupSteps*len(s.Keys()))
	rest := schema{&ordered.Object{}, s.path}
	for _, key := range s.Keys() {
		if key != unwanted && (slices.Contains(followed, key) || slices.Contains(refused, key)) {
			rest.Set(key, s.Get(key))
		}
	}
	return rest
}

type compiler struct {
	*Grammar
	ctx           context.Context
	root          any
	references    map[string]*Term
	depth, visits int
}

// spend ends the compilation once it costs too much, or its caller has left.
func (c *compiler) spend(steps int) {
	c.steps += steps
	if c.exhausted() {
		panic(refusal{errTooLarge})
	}
	if err := c.ctx.Err(); err != nil {
		panic(refusal{err})
	}
}

// Schema is the JSON texts that satisfy a schema, with properties in the order that it gives them.
// All that are compiled before the next Settle share one limit.
func (g *Grammar) Schema(ctx context.Context, root any) (_ *Term, err error) {
	defer func() {
		if caught := recover(); caught != nil {
			r, ok := caught.(refusal)
			if !ok {
				panic(caught)
			}
			err = r.error
		}
		if g.exhausted() { // whatever else seemed wrong may follow from that
			err = errTooLarge
		}
	}()
	g.basics()
	t := (&compiler{Grammar: g, ctx: ctx, root: root, references: map[string]*Term{}}).compile(root, "#")
	for b := range 128 {
		if g.derive(t, byte(b)) != nil {
			return t, nil
		}
	}
	return nil, errors.New("no value satisfies it")
}

func asSchema(node any, path string) schema {
	object, ok := node.(*ordered.Object)
	s := schema{object, path}
	if !ok && node != true {
		s.refuse("a schema must be an object")
	}
	return s
}

func (c *compiler) compile(node any, path string) *Term {
	if node == false {
		return nil
	}
	s := asSchema(node, path)
	defer func() { c.depth-- }()
	c.depth++
	c.visits++
	if c.depth > maxSchemaDepth || c.visits > maxSchemas {
		s.refuse("the schema is too large: the limits are %d levels and %d parts", maxSchemaDepth, maxSchemas)
	}
	c.spend(partSteps + len(path))
	for _, key := range refused {
		if s.has(key) && (key != "uniqueItems" || s.Get(key) != false) {
			s.refuse("edged cannot enforce %s: remove it", key)
		}
	}
	switch {
	case s.has("$ref"):
		return c.reference(s)
	case s.has("allOf"):
		all := c.without(s, "allOf")
		for _, part := range field[[]any](s, "allOf", "a list") {
			all = c.merge(all, part)
		}
		return c.compile(all.Object, path)
	case s.has("anyOf"):
		return c.alternatives(s, "anyOf")
	case s.has("oneOf"):
		return c.alternatives(s, "oneOf")
	case s.has("const"):
		return c.constants(s, "const", []any{s.Get("const")})
	case s.has("enum"):
		return c.constants(s, "enum", field[[]any](s, "enum", "a list"))
	}
	return c.typed(s)
}

func (c *compiler) reference(s schema) *Term {
	address := field[string](s, "$ref", "a string")
	c.spend(len(address))
	if rest := c.without(s, "$ref"); len(rest.Keys()) > 0 {
		return c.compile(c.merge(rest, c.resolve(s)).Object, s.path)
	}
	if c.references[address] == nil {
		t := c.forward()
		c.references[address] = t
		if t.a = c.compile(c.resolve(s), address); t.a == nil {
			s.refuse("no value satisfies %.80s", address)
		}
	}
	return c.references[address]
}

func (c *compiler) resolve(s schema) any {
	address := field[string](s, "$ref", "a string")
	c.spend(lookupSteps * len(address))
	pointer, err := url.PathUnescape(address)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		s.refuse(`$ref is %.80q: only references within the schema, such as "#/$defs/NAME", are followed`, address)
	}
	node := c.root
	for _, step := range steps[1:] {
		object, _ := node.(*ordered.Object)
		list, _ := node.([]any)
		node = object.Get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list) {
			node = list[i]
		}
	}
	if node == nil {
		s.refuse("$ref is %.80q, which the schema does not define", address)
	}
	return node
}

// merge is a schema that asks all that both do.
func (c *compiler) merge(s schema, node any) schema {
	both, other := c.without(s, ""), c.without(asSchema(node, s.path), "")
	if c.visits += len(other.Keys()); other.has("$ref") && both.has("$ref") && c.visits < maxSchemas {
		return c.merge(c.merge(both, c.without(other, "$ref").Object), c.resolve(other))
	}
	for _, key := range other.Keys() {
		switch {
		case !both.has(key):
			both.Set(key, other.Get(key))
		case key == "required" || key == "allOf":
			joined := slices.Concat(field[[]any](both, key, "a list"), field[[]any](other, key, "a list"))
			c.spend(lookupSteps * len(joined))
			both.Set(key, joined)
		case key == "properties":
			both.Set(key, c.mergeProperties(both, other))
		case c.text(both.Get(key)) != c.text(other.Get(key)):
			s.refuse("edged cannot combine two values of %s: give one", key)
		}
	}
	return both
}

func (c *compiler) text(value any) string {
	written := ordered.Text(value)
	c.spend(lookupSteps + byteSteps*len(written))
	return written
}

func (c *compiler) mergeProperties(a, b schema) *ordered.Object {
	all := &ordered.Object{}
	for _, s := range []schema{a, b} {
		properties := field[*ordered.Object](s, "properties", "an object")
		for _, name := range properties.Keys() {
			c.spend(partSteps/2 + len(name)/4)
			value := properties.Get(name)
			if earlier, ok := all.Lookup(name); ok {
				value = ordered.Of("allOf", []any{earlier, value})
			}
			all.Set(name, value)
		}
	}
	for _, s := range []schema{a, b} {
		own := field[*ordered.Object](s, "properties", "an object")
		if extra := s.Get("additionalProperties"); extra != nil && extra != true && len(own.Keys()) < len(all.Keys()) {
			s.refuse("edged cannot add properties to a schema that has additionalProperties: list them all in one place")
		}
	}
	return all
}

func (c *compiler) alternatives(s schema, key string) *Term {
	var options []*Term
	rest := c.without(s, key)
	for i, option := range field[[]any](s, key, "a list") {
		c.spend(partSteps + len(s.path))
		if len(rest.Keys()) > 0 && option != false {
			option = c.merge(rest, option).Object
		}
		options = append(options, c.compile(option, fmt.Sprintf("%s/%s/%d", s.path, key, i)))
	}
	return c.Choice(options...)
}

// constants leaves out the plain values that the schema's other keywords forbid.
func (c *compiler) constants(s schema, key string, values []any) *Term {
	var options []*Term
	rest := c.compile(c.without(s, key).Object, s.path)
	for _, value := range values {
		written := c.text(value)
		left := rest
		for i := 0; i < len(written) && left != nil; i++ {
			left = c.derive(left, written[i])
		}
		if left.Complete() || written[0] == '{' || written[0] == '[' {
			options = append(options, c.Text(written))
		}
	}
	return c.Choice(options...)
}
