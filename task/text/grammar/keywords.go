package grammar

import (
	"encoding/json"
	"slices"
)

// conditions are all that a schema's keywords ask of a value. A keyword that JSON Schema does not define only describes.
func (c *compiler) conditions(s *part) []*node {
	var all []*node
	if reference := s.keyword("$ref"); reference != nil {
		all = append(all, c.schema(c.resolve(reference)))
	}
	if all == nil || !c.olderDraft {
		refuseUnsupported(s)
		all = slices.Concat(c.typeKeywords(s), all, c.numberKeywords(s), c.stringKeywords(s),
			c.arrayKeywords(s), c.objectKeywords(s), c.dependencyKeywords(s), c.logicKeywords(s), c.discriminatorKeyword(s))
		if branches := s.keyword("oneOf"); branches != nil {
			choice := c.node(oneOf, c.schemaList(branches)...)
			choice.siblings = all
			all = append(all, choice)
		}
	}
	if s.keyword("nullable").flag() { // OpenAPI's
		return []*node{c.node(anyOf, c.node(allOf, all...), c.leaf(s, set{literals: nullLiteral}))}
	}
	return all
}

func refuseUnsupported(s *part) {
	for _, name := range []string{"contains", "$dynamicRef", "$recursiveRef", "extends", "disallow", "divisibleBy"} {
		if s.keyword(name) != nil {
			s.refuse("edged cannot enforce %s: remove it", name)
		}
	}
	for name, simpler := range map[string]string{"unevaluatedItems": "items", "unevaluatedProperties": "additionalProperties"} {
		if keyword := s.keyword(name); keyword != nil && keyword.value != true {
			s.refuse("edged cannot enforce %s: remove it, or use %s", name, simpler)
		}
	}
}

func (c *compiler) logicKeywords(s *part) []*node {
	all := c.schemaList(s.keyword("allOf"))
	if branches := s.keyword("anyOf"); branches != nil {
		all = append(all, c.node(anyOf, c.schemaList(branches)...))
	}
	if barred := s.keyword("not"); barred != nil {
		all = append(all, c.not(c.schema(barred)))
	}
	if s.keyword("if") != nil && (s.keyword("then") != nil || s.keyword("else") != nil) {
		test := c.schema(s.keyword("if"))
		passing := c.node(allOf, test, c.schema(s.keyword("then")))
		failing := c.node(allOf, c.not(test), c.schema(s.keyword("else")))
		all = append(all, c.node(anyOf, passing, failing))
	}
	return all
}

// discriminatorKeyword requires the property that tells a union's branches apart, as OpenAPI does.
// Pydantic leaves a tag with a default out of required, but cannot read an object that lacks it.
func (c *compiler) discriminatorKeyword(s *part) []*node {
	tag := s.keyword("discriminator").keyword("propertyName")
	if tag == nil {
		return nil
	}
	rule := c.anyObject()
	rule.required[tag.text()] = true
	return []*node{c.narrowed(tag, rule)}
}

func (c *compiler) typeKeywords(s *part) []*node {
	var all []*node
	if keyword := s.keyword("type"); keyword != nil {
		names := []*part{keyword}
		if keyword.isList() {
			names = keyword.items()
		}
		var sets []*set
		for _, name := range names {
			sets = append(sets, c.ofType(s, name))
		}
		all = append(all, c.leaf(keyword, *c.union(sets)))
	}
	if keyword := s.child("const"); keyword != nil {
		all = append(all, c.constants(keyword, keyword))
	}
	if keyword := s.keyword("enum"); keyword != nil {
		all = append(all, c.constants(keyword, keyword.items()...))
	}
	return all
}

func (c *compiler) ofType(s, name *part) *set {
	switch name.value {
	case "object":
		return &set{objects: c.everything.objects}
	case "array":
		return &set{arrays: c.everything.arrays}
	case "string":
		return &set{strings: c.everything.strings}
	case "number":
		return &set{numbers: c.everything.numbers}
	case "integer":
		return &set{numbers: []*numberRule{c.newNumberRule(numberRule{step: new(whole(1))})}}
	case "boolean":
		return &set{literals: trueLiteral | falseLiteral}
	case "null":
		return &set{literals: nullLiteral}
	}
	written, _ := json.Marshal(name.value) // it was read from JSON
	s.refuse("the type %.40s is unknown: use object, array, string, integer, number, boolean or null", written)
	return nil
}

// constants is exactly those values.
func (c *compiler) constants(keyword *part, constants ...*part) *node {
	var values set
	var texts []string
	for _, constant := range constants {
		c.checkDepth(constant)
		switch value := constant.value.(type) {
		case nil:
			values.literals |= nullLiteral
		case bool:
			if value {
				values.literals |= trueLiteral
			} else {
				values.literals |= falseLiteral
			}
		case string:
			texts = append(texts, value)
		case []any:
			rule := c.anyArray()
			rule.counts = counts{len(value), len(value)}
			for _, item := range constant.items() {
				rule.leading = append(rule.leading, c.constants(keyword, item))
			}
			values.arrays = append(values.arrays, rule)
		case map[string]any:
			rule := c.anyObject()
			rule.most = len(value)
			for _, member := range constant.members() {
				rule.named[member.name] = c.constants(keyword, member)
				rule.required[member.name] = true
			}
			values.objects = append(values.objects, rule)
		default:
			only := &bound{decimal: constant.number()}
			values.numbers = append(values.numbers, c.newNumberRule(numberRule{low: only, high: only}))
		}
	}
	c.work += len(values.numbers) + len(values.arrays) + 2*len(values.objects)
	values.strings = present(c.newStringRule(c.listed(texts), anyCount, inexact{}))
	return c.leaf(keyword, values)
}

// present lists a rule unless it is nil.
func present[R any](rule *R) []*R {
	if rule == nil {
		return nil
	}
	return []*R{rule}
}

// narrowed is the condition that a value meets the rule, if it is of the rule's type.
func (c *compiler) narrowed(keyword *part, rule any) *node {
	values := *c.everything
	switch r := rule.(type) {
	case *numberRule:
		values.numbers = present(r)
	case *stringRule:
		values.strings = present(r)
	case *arrayRule:
		values.arrays = present(r)
	case *objectRule:
		values.objects = present(r)
	}
	return c.leaf(keyword, values)
}

func (c *compiler) numberKeywords(s *part) []*node {
	rule := numberRule{
		low:  boundOf(s.keyword("minimum"), s.keyword("exclusiveMinimum"), 1),
		high: boundOf(s.keyword("maximum"), s.keyword("exclusiveMaximum"), -1),
	}
	if step := s.keyword("multipleOf"); step != nil {
		rule.step = new(step.number())
		if rule.step.sign() <= 0 {
			s.refuse("multipleOf must be above 0")
		}
	}
	if rule.low == nil && rule.high == nil && rule.step == nil {
		return nil
	}
	return []*node{c.narrowed(s, c.newNumberRule(rule))}
}

func boundOf(inclusive, exclusive *part, side int) *bound {
	var closed *bound
	if inclusive != nil {
		closed = &bound{decimal: inclusive.number()}
	}
	if exclusive == nil {
		return closed
	}
	open, isFlag := exclusive.value.(bool) // as in draft 4 and OpenAPI 3.0
	if !isFlag {
		return tighter(closed, &bound{exclusive.number(), true}, side)
	}
	if closed != nil {
		closed.open = open
	}
	return closed
}

func countsOf(s *part, least, most string) counts {
	return counts{s.keyword(least).count(0), s.keyword(most).count(noLimit)}
}

func (c *compiler) stringKeywords(s *part) []*node {
	var all []*node
	pattern := s.keyword("pattern")
	if pattern != nil {
		all = append(all, c.narrowed(pattern, c.newStringRule(c.pattern(pattern, pattern.text()), anyCount, inexact{})))
	}
	if keyword := s.keyword("format"); !describesOnly(keyword.text()) {
		all = append(all, c.narrowed(keyword, c.formatRule(keyword, hasPattern(s))))
	}
	if length := countsOf(s, "minLength", "maxLength"); length != anyCount {
		all = append(all, c.narrowed(s, c.newStringRule(everyString, length, inexact{})))
	}
	return all
}

// hasPattern also looks in allOf, where zod puts a string's patterns if it has several.
func hasPattern(s *part) bool {
	givesPattern := func(p *part) bool { return p.keyword("pattern") != nil }
	return givesPattern(s) || slices.ContainsFunc(s.keyword("allOf").items(), givesPattern)
}

func (c *compiler) formatRule(keyword *part, hasPattern bool) *stringRule {
	name := keyword.text()
	known := format(name)
	switch {
	case known != nil:
		return c.newStringRule(known, formatLength(name), inexact{})
	case hasPattern && !definedBySpecification(name): // zod names its own formats beside the patterns that define them
		return c.everything.strings[0]
	}
	why := keyword.parent.refusal("edged cannot enforce the format %.40q: remove it, or give a pattern in its place", name)
	return c.newStringRule(everyString, anyCount, inexact{why})
}

func (c *compiler) arrayKeywords(s *part) []*node {
	var all []*node
	leading, rest := s.keyword("prefixItems"), s.keyword("items")
	if rest.isList() { // as before 2020
		if leading != nil {
			s.refuse("items must be one schema beside prefixItems")
		}
		leading, rest = rest, s.keyword("additionalItems")
	}
	rule := c.anyArray()
	rule.counts = countsOf(s, "minItems", "maxItems")
	rule.leading = c.schemaList(leading)
	rule.rest = c.schema(rest)
	if rest != nil {
		all = append(all, c.narrowed(rest, rule))
	} else if leading != nil || rule.counts != anyCount {
		all = append(all, c.narrowed(s, rule))
	}
	if keyword := s.keyword("uniqueItems"); keyword.flag() {
		unique := c.anyArray()
		unique.unique = s
		all = append(all, c.narrowed(keyword, unique))
	}
	return all
}

func (c *compiler) objectKeywords(s *part) []*node {
	var all []*node
	properties := s.keyword("properties").members()
	rule := c.requiring(s.keyword("required"))
	rule.counts = countsOf(s, "minProperties", "maxProperties")
	rule.invites = s.keyword("additionalProperties") != nil
	for _, property := range properties {
		rule.named[property.name] = c.schema(property)
	}
	if len(rule.named) > 0 || len(rule.required) > 0 || rule.counts != anyCount {
		c.work += (len(rule.named) + len(rule.required)) / 4
		all = append(all, c.narrowed(s, rule))
	}
	additional := everyString
	for _, property := range s.keyword("patternProperties").members() {
		keys := c.pattern(property, property.name)
		additional = c.common(additional, c.otherThan(keys))
		all = append(all, c.narrowed(property, c.forKeys(keys, c.schema(property))))
	}
	if keyword := s.keyword("additionalProperties"); c.schema(keyword) != c.anything {
		others := c.forKeys(additional, c.schema(keyword))
		for _, property := range properties {
			others.named[property.name] = c.anything
		}
		all = append(all, c.narrowed(keyword, others))
	}
	if keyword := s.keyword("propertyNames"); keyword != nil {
		names := c.anyObject()
		names.keys = c.schema(keyword)
		all = append(all, c.narrowed(keyword, names))
	}
	return all
}

func (c *compiler) requiring(list *part) *objectRule {
	rule := c.anyObject()
	for _, item := range list.items() {
		name, ok := item.value.(string)
		if !ok {
			list.parent.refuse("%.80s must list names", list.name)
		}
		rule.required[name] = true
	}
	return rule
}

// forKeys is the objects in which those keys have such values.
func (c *compiler) forKeys(keys *automaton, value *node) *objectRule {
	rule := c.anyObject()
	rule.unnamed = []keyGroup{{keys, value}}
	if keys != everyString {
		rule.unnamed = append(rule.unnamed, keyGroup{c.otherThan(keys), c.anything})
	}
	return rule
}

func (c *compiler) dependencyKeywords(s *part) []*node {
	var all []*node
	for _, name := range []string{"dependentRequired", "dependentSchemas", "dependencies"} {
		for _, dependency := range s.keyword(name).members() {
			var demand *node
			if dependency.isList() {
				demand = c.narrowed(dependency, c.requiring(dependency))
			} else {
				demand = c.schema(dependency)
			}
			rule := c.anyObject()
			rule.required[dependency.name] = true
			hasKey := c.leaf(dependency, set{objects: present(rule)})
			all = append(all, c.node(anyOf, c.not(hasKey), c.node(allOf, hasKey, demand)))
		}
	}
	return all
}
