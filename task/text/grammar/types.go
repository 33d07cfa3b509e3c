package grammar

import (
	"fmt"
	"slices"

	"edged/task/text/ordered"
)

// A schema without a type is taken to mean the one that its keywords are for.
var keywordsOf = map[string][]string{
	"object": {"properties", "required", "additionalProperties"},
	"array":  {"items", "prefixItems", "minItems", "maxItems"},
	"string": {"minLength", "maxLength", "pattern", "format"},
	"number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
}

func (c *compiler) typed(s schema) *Term {
	types, isList := s.Get("type").([]any)
	if !isList && s.has("type") {
		types = []any{s.Get("type")}
	}
	for name, keywords := range keywordsOf {
		if !s.has("type") && slices.ContainsFunc(keywords, s.has) {
			types = append(types, name)
		}
	}
	if types == nil {
		return c.json.any
	}
	var options []*Term
	for _, name := range types {
		options = append(options, c.ofType(s, name))
	}
	return c.Choice(options...)
}

func (c *compiler) ofType(s schema, name any) *Term {
	c.spend(partSteps)
	switch name {
	case "object":
		return c.object(s)
	case "array":
		return c.array(s)
	case "string":
		return c.string(s)
	case "integer", "number":
		return c.number(s, name == "integer")
	case "boolean":
		return c.json.boolean
	case "null":
		return c.Text("null")
	}
	s.refuse("the type %.40s is unknown: use object, array, string, integer, number, boolean or null", ordered.Text(name))
	return nil
}

func (c *compiler) part(s schema, key string) *Term {
	if !s.has(key) {
		return c.json.any
	}
	return c.compile(s.Get(key), s.path+"/"+key)
}

// object allows other properties only where the schema names none.
func (c *compiler) object(s schema) *Term {
	properties, other := field[*ordered.Object](s, "properties", "an object"), c.part(s, "additionalProperties")
	names, required := slices.Clone(properties.Keys()), map[string]bool{}
	for _, item := range field[[]any](s, "required", "a list") {
		name, ok := item.(string)
		if !ok {
			s.refuse("required must list names")
		}
		c.spend(2*lookupSteps + len(name)/16)
		if properties.Get(name) == nil && !required[name] {
			names = append(names, name)
		}
		required[name] = true
	}
	if properties == nil && names == nil {
		return c.enclosed("{", c.several(c.member(c.json.string, other), 0, unbounded), "}")
	}
	// What may come from each property on: if it is the first to be written, and if it is not.
	first, later := c.empty, c.empty
	for _, name := range slices.Backward(names) {
		c.spend(partSteps + byteSteps*len(name) + len(s.path))
		value := other
		if node, ok := properties.Lookup(name); ok {
			value = c.compile(node, s.path+"/properties/"+name)
		}
		if present := c.Sequence(c.member(c.Text(ordered.Text(name)), value), later); required[name] {
			first, later = present, c.Sequence(c.json.comma, present)
		} else {
			first, later = c.Choice(present, first), c.Choice(c.Sequence(c.json.comma, present), later)
		}
	}
	return c.enclosed("{", first, "}")
}

func (c *compiler) array(s schema) *Term {
	least, most := s.count("minItems", 0), s.count("maxItems", unbounded)
	leading, other := field[[]any](s, "prefixItems", "a list"), (*Term)(nil)
	if tuple, ok := s.Get("items").([]any); ok { // as before 2020
		leading = tuple
	} else {
		other = c.part(s, "items")
	}
	if len(leading) == 0 {
		return c.enclosed("[", c.several(other, least, most), "]")
	}
	if most >= 0 {
		leading = leading[:min(len(leading), most)]
		most -= len(leading)
	}
	rest := c.Repeat(c.Sequence(c.json.comma, other), max(least-len(leading), 0), most)
	for i, node := range slices.Backward(leading) {
		c.spend(partSteps + len(s.path))
		if rest = c.Sequence(c.compile(node, fmt.Sprintf("%s/prefixItems/%d", s.path, i)), rest); i > 0 {
			rest = c.Sequence(c.json.comma, rest)
		}
		if i >= least {
			rest = c.optional(rest)
		}
	}
	return c.enclosed("[", rest, "]")
}

func (c *compiler) string(s schema) *Term {
	pattern, format := field[string](s, "pattern", "a string"), field[string](s, "format", "a string")
	least, most := s.count("minLength", 0), s.count("maxLength", unbounded)
	limited := least > 0 || most != unbounded
	if pattern == "" && !limited {
		pattern = formats[format]
	}
	if pattern == "" {
		return c.quoted(c.Repeat(c.json.character, least, most))
	}
	if limited {
		s.refuse("edged cannot enforce a length beside a pattern: put it in the pattern, as in [a-z]{2,8}")
	}
	return c.quoted(c.pattern(s, pattern))
}
