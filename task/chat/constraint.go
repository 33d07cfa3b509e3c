package chat

import (
	"bytes"
	"context"
	"encoding/json"

	"edged/task/text/grammar"
	"edged/task/text/ordered"
)

// maxLeadingBlanks may stand before a constrained answer. With no bound a model could write them for ever.
const maxLeadingBlanks = 4

// constraint is what a request holds the model to. A nil term leaves that part free.
type constraint struct {
	*grammar.Grammar
	start        *grammar.Term            // the answer, or the tag that opens a thought
	afterThought *grammar.Term            // the answer alone
	value        *grammar.Term            // the schema, or the choices
	afterOpening *grammar.Term            // the rest of a call that tool_choice demands
	strict       map[string]*grammar.Term // the arguments of strict tools that the model may choose
}

// compile makes the constraint of a request whose prompt is p.
func compile(ctx context.Context, r *Request, p prompt) (*constraint, error) {
	c := &constraint{Grammar: grammar.New()}
	var answer *grammar.Term
	var err error
	if r.MustCall {
		answer, err = c.demandCall(ctx, r, p.form)
	} else {
		answer, err = c.allowCalls(ctx, r, p.form)
	}
	if err != nil || answer == nil {
		return c, err
	}
	lead := c.Repeat(c.Choice(c.Text(" "), c.Text("\n")), 0, maxLeadingBlanks)
	if r.choosesSpace() {
		lead = c.Text("")
	}
	c.afterThought = c.Sequence(lead, answer)
	c.start = c.afterThought
	if p.mayThink {
		c.start = c.Choice(c.start, c.Sequence(lead, c.Text(p.tags.opening)))
	}
	return c, nil
}

// demandCall returns the first call of an answer that must make one.
func (c *constraint) demandCall(ctx context.Context, r *Request, form *callForm) (*grammar.Term, error) {
	var options []*grammar.Term
	for _, tool := range r.Tools {
		if !r.offers(tool.Name) {
			continue
		}
		arguments, err := c.arguments(ctx, tool)
		if err != nil {
			return nil, err
		}
		if form == namedCalls {
			options = append(options, c.Sequence(c.Text(tool.Name+argumentsTag), arguments))
		} else {
			options = append(options, c.callObject(form, c.Text(ordered.Text(tool.Name)), arguments))
		}
	}
	call := c.Choice(options...)
	space := c.Space()
	switch form {
	case taggedCalls:
		call = c.Sequence(space, call, space, c.Text(form.closing))
	case listedCalls:
		more := c.Repeat(c.Sequence(c.Text(","), space, call), 0, -1)
		call = c.Sequence(space, c.Text("["), call, more, c.Text(form.closing))
	}
	c.afterOpening = call
	return c.Sequence(c.Text(form.opening), call), nil
}

// allowCalls returns an answer in the format that was asked for or the start of a call, or nil if there is no format.
func (c *constraint) allowCalls(ctx context.Context, r *Request, form *callForm) (*grammar.Term, error) {
	c.strict = map[string]*grammar.Term{}
	for _, tool := range r.Tools {
		if !tool.Strict || r.NoCalls {
			continue
		}
		arguments, err := c.arguments(ctx, tool)
		if err != nil {
			return nil, err
		}
		c.strict[tool.Name] = c.Sequence(c.Space(), arguments)
	}
	if err := c.compileValue(ctx, r); err != nil || c.value == nil {
		return nil, err
	}
	if len(r.Tools) == 0 || r.NoCalls {
		return c.value, nil
	}
	if form != bareCalls {
		return c.Choice(c.value, c.Text(form.opening)), nil
	}
	// Any name may be written, so that none is bent into an offered one.
	name, err := c.Schema(ctx, ordered.Of("type", "string"))
	if err != nil {
		return nil, inputError{err}
	}
	arguments, err := c.Schema(ctx, ordered.Of("type", "object"))
	if err != nil {
		return nil, inputError{err}
	}
	return c.Choice(c.value, c.callObject(form, name, arguments)), nil
}

func (c *constraint) compileValue(ctx context.Context, r *Request) (err error) {
	if r.Schema != nil {
		c.value, err = c.Schema(ctx, r.Schema)
		if err != nil {
			return badInput("the answer's schema: %w", err)
		}
	}
	if r.Choices != nil {
		var options []*grammar.Term
		for _, choice := range r.Choices {
			options = append(options, c.Text(choice))
		}
		c.value = c.Choice(options...)
	}
	return nil
}

// arguments is always an object, whether or not the tool's schema says so.
func (c *constraint) arguments(ctx context.Context, tool Tool) (*grammar.Term, error) {
	schema := tool.Parameters
	if given, _ := schema.(*ordered.Object); len(given.Keys()) == 0 {
		schema = ordered.Of("additionalProperties", false)
	}
	arguments, err := c.ObjectSchema(ctx, schema)
	if err != nil {
		return nil, badInput("the parameters of the tool %s, which strict or tool_choice holds the model to: %w", tool.Name, err)
	}
	return arguments, nil
}

func (c *constraint) callObject(form *callForm, name, arguments *grammar.Term) *grammar.Term {
	space := c.Space()
	opening := c.Text("{")
	if form == bareCalls {
		opening = c.Choice(opening, c.Text(`{"type": "function",`))
	}
	return c.Sequence(opening, space, c.Text(`"name":`), space, name, c.Text(","),
		space, c.Text(`"`+form.argumentsKey+`":`), space, arguments, space, c.Text("}"))
}

// accepts checks a call to a strict tool, whose arguments were not held if they came before its name.
func (c *constraint) accepts(call Call) bool {
	if c == nil || c.strict[call.Name] == nil {
		return true
	}
	var compact bytes.Buffer
	return json.Compact(&compact, []byte(call.Arguments)) == nil && c.matches(c.strict[call.Name], compact.String())
}

func (c *constraint) matches(term *grammar.Term, text string) bool {
	return term != nil && c.After(term, text).Complete()
}
