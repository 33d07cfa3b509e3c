package grammar

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"edged/task/text/ordered"
)

const (
	maxSchemaDepth = 100
	maxNodeDepth   = 4 * maxSchemaDepth // one level of a schema makes up to four of nodes
	maxSchemas     = 20000

	// Costs in steps.
	partSteps = 256 // of looking at a schema's keywords
	byteSteps = 8   // of reading JSON
)

var errTooLarge = fmt.Errorf("compiling it takes more than the limit of %d million steps or %d MiB: "+
	"simplify it, above all its allOf, anyOf, oneOf and patterns", maxSteps>>20, maxWork*workBytes>>20)

// compiler turns one schema into rules.
type compiler struct {
	*Grammar
	ctx context.Context

	// olderDraft is set for drafts up to 7, in which $ref hides the keywords beside it.
	olderDraft bool
	addresses  map[string]*part
	schemas    []*part // all that have a node, in the order in which they are read

	everything        *set
	anything, nothing *node
	nodes             int
	conjunctions      map[string]*node
	products          map[[2]*automaton]*automaton

	depth     int   // of valuesOf
	current   *part // that valuesOf is working on
	inPattern *part // that is being compiled
}

func newCompiler(ctx context.Context, g *Grammar) *compiler {
	c := &compiler{
		Grammar:      g,
		ctx:          ctx,
		addresses:    map[string]*part{},
		anything:     &node{id: 1},
		nothing:      &node{id: 2, values: &set{}},
		nodes:        2,
		conjunctions: map[string]*node{},
		products:     map[[2]*automaton]*automaton{},
	}
	c.everything = &set{
		literals: allLiterals,
		numbers:  []*numberRule{{cost: arithmeticSteps}},
		strings:  []*stringRule{{automaton: everyString, counts: anyCount}},
		arrays:   []*arrayRule{c.anyArray()},
		objects:  []*objectRule{c.anyObject()},
	}
	c.anything.values = c.everything
	c.anything.opposite = c.nothing
	c.nothing.opposite = c.anything
	return c
}

// spend ends the compilation once it costs too much, or its caller has left.
func (c *compiler) spend(steps int) {
	c.steps += steps
	if c.exhausted() {
		panic(&refusal{c.inPattern, errTooLarge})
	}
	if err := c.ctx.Err(); err != nil {
		panic(&refusal{cause: err})
	}
}

// Schema is the JSON texts whose values satisfy a schema. The schema is a json.RawMessage, whose
// numbers are exact, or a value of package ordered. All that are compiled before the next Settle share one limit.
func (g *Grammar) Schema(ctx context.Context, schema any) (*Term, error) {
	return g.compile(ctx, schema, false)
}

// ObjectSchema is like Schema, but allows only objects, as a tool's arguments must be.
func (g *Grammar) ObjectSchema(ctx context.Context, schema any) (*Term, error) {
	return g.compile(ctx, schema, true)
}

func (g *Grammar) compile(ctx context.Context, schema any, onlyObjects bool) (_ *Term, err error) {
	defer func() {
		caught := recover()
		if r, ok := caught.(*refusal); ok {
			err = r.error()
		} else if caught != nil {
			panic(caught)
		}
	}()
	g.basics()
	c := newCompiler(ctx, g)
	root := c.read(c.decode(schema))
	if onlyObjects {
		root = c.both(root, c.leaf(nil, set{objects: c.everything.objects}))
	}
	c.solve(root)
	switch {
	case root.satisfiable:
		return g.value(root), nil
	case onlyObjects:
		return nil, errors.New("no object satisfies it")
	}
	return nil, errors.New("no value satisfies it")
}

func (c *compiler) decode(schema any) *part {
	source, isRaw := schema.(json.RawMessage)
	if !isRaw {
		return c.document(c.plain(schema))
	}
	c.spend(byteSteps * len(source))
	decoder := json.NewDecoder(bytes.NewReader(source))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		panic(&refusal{cause: fmt.Errorf("it is not JSON: %w", err)})
	}
	return c.document(value)
}

// plain converts a value of package ordered to what encoding/json gives.
func (c *compiler) plain(value any) any {
	c.spend(lookupSteps)
	switch v := value.(type) {
	case int64, float64:
		return json.Number(fmt.Sprint(v))
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = c.plain(item)
		}
		return items
	case *ordered.Object:
		members := map[string]any{}
		for _, key := range v.Keys() {
			members[key] = c.plain(v.Get(key))
		}
		return members
	}
	return value
}

func (c *compiler) document(value any) *part {
	root := &part{value: value, name: "#", base: &url.URL{Scheme: "schema", Path: "/"}}
	c.addresses[root.base.String()] = root
	c.olderDraft = strings.Contains(root.keyword("$schema").text(), "/draft-0")
	c.index(root)
	return root
}

// read makes nodes for a schema and all that it refers to.
func (c *compiler) read(root *part) *node {
	n := c.schema(root)
	for i := 0; i < len(c.schemas); i++ { //nolint:intrange // the list grows as references are met
		schema := c.schemas[i]
		c.spend(partSteps)
		schema.node.parts = c.conditions(schema)
	}
	return n
}

// schema gives a schema's node, whose parts are filled in later, since they may refer back to it.
func (c *compiler) schema(p *part) *node {
	if p == nil {
		return c.anything
	}
	if p.node != nil {
		return p.node
	}
	keywords, isObject := p.value.(map[string]any)
	switch {
	case p.value == false:
		return c.nothing
	case p.value == true || isObject && len(keywords) == 0:
		return c.anything
	case !isObject:
		p.refuse("a schema must be an object, true or false")
	case len(c.schemas) == maxSchemas:
		p.refuse("the schema is too large: the limit is %d parts", maxSchemas)
	}
	c.checkDepth(p)
	p.node = c.node(allOf)
	p.node.where = p
	c.schemas = append(c.schemas, p)
	return p.node
}

func (c *compiler) checkDepth(p *part) {
	c.spend(lookupSteps)
	if p.depth > maxSchemaDepth {
		p.refuse("the schema is too large: the limit is %d levels", maxSchemaDepth)
	}
}

func (c *compiler) schemaList(list *part) []*node {
	var nodes []*node
	for _, item := range list.items() {
		nodes = append(nodes, c.schema(item))
	}
	return nodes
}
