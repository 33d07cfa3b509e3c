package grammar

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A number in a schema may have so many digits when it is written out.
const maxNumberDigits = 400

// part is a value in a schema's document, and where it stands. A nil one is a keyword that is not there.
type part struct {
	value    any
	parent   *part
	name     string
	depth    int
	children map[string]*part
	base     *url.URL // that references are relative to
	node     *node    // if it has been read as a schema
}

// refusal ends a compilation, as a panic. Its path is worked out only then.
type refusal struct {
	where *part
	cause error
}

func (r *refusal) error() error {
	if r.where == nil {
		return r.cause
	}
	var names []string
	for p := r.where; p != nil; p = p.parent {
		names = append(names, fmt.Sprintf("%.80s", p.name))
	}
	slices.Reverse(names)
	return fmt.Errorf("at %.200s: %w", strings.Join(names, "/"), r.cause)
}

func (p *part) refusal(format string, args ...any) *refusal {
	return &refusal{p, fmt.Errorf(format, args...)}
}

func (p *part) refuse(format string, args ...any) { panic(p.refusal(format, args...)) }

// child is a member by its key, or an item by its index.
func (p *part) child(name string) *part {
	if p == nil {
		return nil
	}
	if p.children[name] != nil {
		return p.children[name]
	}
	var value any
	var found bool
	switch container := p.value.(type) {
	case map[string]any:
		value, found = container[name]
	case []any:
		index, err := strconv.Atoi(name)
		found = err == nil && index >= 0 && index < len(container)
		if found {
			value = container[index]
		}
	}
	if !found {
		return nil
	}
	if p.children == nil {
		p.children = map[string]*part{}
	}
	p.children[name] = &part{value: value, parent: p, name: name, depth: p.depth + 1, base: p.base}
	return p.children[name]
}

// keyword takes null as absent, which is how some generators write a keyword that is not set.
func (p *part) keyword(name string) *part {
	child := p.child(name)
	if child == nil || child.value == nil {
		return nil
	}
	return child
}

// as is a part's value, which must be of that type if the part is there.
func as[T any](p *part, wanted string) T {
	var value T
	if p == nil {
		return value
	}
	value, ok := p.value.(T)
	if !ok {
		p.parent.refuse("%.80s must be %s", p.name, wanted)
	}
	return value
}

func (p *part) text() string { return as[string](p, "a string") }

func (p *part) flag() bool { return as[bool](p, "true or false") }

func (p *part) isList() bool {
	if p == nil {
		return false
	}
	_, ok := p.value.([]any)
	return ok
}

func (p *part) items() []*part {
	var items []*part
	for i := range as[[]any](p, "a list") {
		items = append(items, p.child(strconv.Itoa(i)))
	}
	return items
}

func (p *part) members() []*part {
	var members []*part
	for _, name := range sortedKeys(as[map[string]any](p, "an object")) {
		members = append(members, p.child(name))
	}
	return members
}

func (p *part) number() decimal {
	text := string(as[json.Number](p, "a number"))
	if len(text) <= maxNumberDigits {
		value, ok := parseDecimal(text)
		if ok && max(value.magnitude(), -value.exponent) <= maxNumberDigits {
			return value
		}
	}
	p.refuse("the number has more than the limit of %d digits when it is written out", maxNumberDigits)
	return decimal{}
}

// count takes counts that no answer could reach as one that fits any int.
func (p *part) count(fallback int) int {
	if p == nil {
		return fallback
	}
	value := p.number()
	if value.sign() < 0 || !value.isMultipleOf(whole(1)) {
		p.parent.refuse("%s must be a whole number, and not negative", p.name)
	}
	if value.compare(whole(noLimit/2)) > 0 {
		return min(noLimit, max(fallback, noLimit/2))
	}
	return int(value.roundedUp(whole(1)).digits.Int64())
}

// index records the addresses that $id and $anchor give to a schema and to those inside it.
func (c *compiler) index(schema *part) {
	if _, isObject := schema.value.(map[string]any); !isObject {
		return
	}
	c.checkDepth(schema)
	id := schema.keyword("$id")
	if id != nil && (!c.olderDraft || schema.keyword("$ref") == nil) {
		address, fragment := c.address(id)
		if !strings.HasPrefix(id.text(), "#") {
			schema.base = address
			for _, child := range schema.children {
				child.base = address
			}
			c.addresses[address.String()] = schema
		}
		if fragment != "" {
			c.addresses[address.String()+"#"+fragment] = schema
		}
	}
	for _, name := range []string{"$anchor", "$dynamicAnchor"} {
		if anchor := schema.keyword(name); anchor != nil {
			base := schema.base.String()
			c.spend(lookupSteps * len(base))
			c.addresses[base+"#"+anchor.text()] = schema
		}
	}
	for _, child := range schema.members() {
		var inner []*part
		switch child.name {
		case "$defs", "definitions", "properties", "patternProperties", "dependentSchemas", "dependencies":
			inner = schema.keyword(child.name).members()
		case "allOf", "anyOf", "oneOf", "prefixItems", "items", "additionalItems", "additionalProperties", "propertyNames", "not", "if", "then", "else":
			inner = []*part{child}
			if child.isList() {
				inner = child.items()
			}
		}
		for _, next := range inner {
			c.index(next)
		}
	}
}

// address resolves the value of $id or $ref.
func (c *compiler) address(keyword *part) (document *url.URL, fragment string) {
	c.spend(lookupSteps * (len(keyword.text()) + len(keyword.base.String())))
	before, escaped, _ := strings.Cut(keyword.text(), "#")
	fragment, err := url.PathUnescape(escaped)
	if err != nil { // a name with a per cent sign that was not escaped
		fragment = escaped
	}
	if before == "" {
		return keyword.base, fragment
	}
	document, err = keyword.base.Parse(before)
	if err != nil {
		keyword.parent.refuse("%s is %.80q, which is no URI", keyword.name, keyword.text())
	}
	return document, fragment
}

// resolve finds the schema that $ref names.
func (c *compiler) resolve(reference *part) *part {
	document, fragment := c.address(reference)
	target := c.addresses[document.String()]
	if target == nil {
		reference.parent.refuse(`$ref is %.80q: only references within the schema, such as "#/$defs/NAME", are followed`, reference.text())
	}
	names := strings.Split(fragment, "/")
	if names[0] != "" {
		target = c.addresses[document.String()+"#"+names[0]]
	}
	for _, name := range names[1:] {
		target = target.child(strings.ReplaceAll(strings.ReplaceAll(name, "~1", "/"), "~0", "~"))
	}
	if target == nil {
		reference.parent.refuse("$ref is %.80q, which the schema does not define", reference.text())
	}
	return target
}
