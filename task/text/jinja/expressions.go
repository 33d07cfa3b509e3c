package jinja

import "edged/task/text/ordered"

type expression func(*scope) any

func constant(value any) expression { return func(*scope) any { return value } }

func listOf(items []expression) expression {
	return func(s *scope) any {
		s.spend(stepCost * len(items))
		list := make([]any, len(items))
		for i, item := range items {
			list[i] = item(s)
		}
		return list
	}
}

// tuple reads an expression, or several between commas, which make a list.
func (p *parser) tuple() expression {
	items := []expression{p.expression()}
	if !p.at(",") {
		return items[0]
	}
	for p.accept(",") && !p.at(")", "%}", "}}") {
		items = append(items, p.expression())
	}
	return listOf(items)
}

func (p *parser) expression() expression {
	defer p.nest()()
	value := p.binary(0)
	if !p.accept("if") {
		return value
	}
	condition, otherwise := p.binary(0), constant(undefined("else"))
	if p.accept("else") {
		otherwise = p.expression()
	}
	return func(s *scope) any {
		if truth(condition(s)) {
			return value(s)
		}
		return otherwise(s)
	}
}

// Operators from the loosest to the tightest. A "not" before a value binds just above comparisons.
var operators = [][]string{{"or"}, {"and"}, {"==", "!=", "<", "<=", ">", ">=", "in", "not"}, {"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

const comparisons = 2

func (p *parser) binary(level int) expression {
	if level == len(operators) {
		return p.filters(p.signed())
	}
	if level == comparisons && p.accept("not") {
		defer p.nest()()
		value := p.binary(level)
		return func(s *scope) any { return !truth(value(s)) }
	}
	first := p.binary(level + 1)
	var ops []string
	var others []expression
	for p.at(operators[level]...) {
		if ops = append(ops, p.take().text); ops[len(ops)-1] == "not" {
			p.expect("in")
		}
		others = append(others, p.binary(level+1))
	}
	if ops == nil {
		return first
	}
	return func(s *scope) any {
		left := first(s)
		for i, op := range ops {
			s.spend(stepCost)
			if level < comparisons && truth(left) == (op == "or") {
				return left
			}
			right := others[i](s)
			switch {
			case level > comparisons:
				right = s.calculate(op, left, right)
			case level == comparisons && !s.compare(op, left, right):
				return false
			}
			left = right
		}
		if level == comparisons {
			return true
		}
		return left
	}
}

func (p *parser) signed() expression {
	if !p.at("-", "+") {
		return p.suffixes(p.primary())
	}
	defer p.nest()()
	op, value := p.take().text, p.signed()
	return func(s *scope) any { return s.calculate(op, int64(0), value(s)) }
}

func (p *parser) primary() expression {
	switch {
	case p.peek(0).kind == literal:
		return p.literal()
	case p.accept("("):
		if p.accept(")") {
			return listOf(nil)
		}
		value := p.tuple()
		p.expect(")")
		return value
	case p.accept("["):
		var items []expression
		p.list("]", func() { items = append(items, p.expression()) })
		return listOf(items)
	case p.accept("{"):
		return p.dictionary()
	}
	switch name := p.name(); name {
	case "true", "True", "false", "False":
		return constant(name[1] == 'r')
	case "none", "None":
		return constant(nil)
	default:
		p.names[name] = true
		return func(s *scope) any { return s.get(name) }
	}
}

// literal joins strings that follow one another.
func (p *parser) literal() expression {
	value := p.take().value
	for {
		text, isText := value.(string)
		more, isMore := p.peek(0).value.(string)
		if !isText || !isMore {
			return constant(value)
		}
		value = text + more
		p.take()
	}
}

func (p *parser) dictionary() expression {
	var keys, values []expression
	p.list("}", func() {
		keys = append(keys, p.expression())
		p.expect(":")
		values = append(values, p.expression())
	})
	return func(s *scope) any {
		s.spend(8 * stepCost * len(keys))
		object := &ordered.Object{}
		for i, key := range keys {
			object.Set(s.text(key(s)), values[i](s))
		}
		return object
	}
}

// stage is an attribute, an index, a call, a filter or a test, applied to what precedes it.
type stage func(*scope, any) any

func chain(first expression, stages []stage) expression {
	return func(s *scope) any {
		value := first(s)
		for _, next := range stages {
			s.spend(stepCost)
			value = next(s, value)
		}
		return value
	}
}

func (p *parser) suffixes(value expression) expression {
	var stages []stage
	for {
		switch {
		case p.accept("."):
			stages = append(stages, p.attribute())
		case p.accept("["):
			stages = append(stages, p.subscript())
		case p.at("("):
			args := p.arguments()
			stages = append(stages, func(s *scope, callee any) any { return call(callee, args(s)) })
		default:
			return chain(value, stages)
		}
	}
}

func (p *parser) attribute() stage {
	if p.peek(0).kind == literal {
		key := p.take().value
		return func(s *scope, value any) any { return s.index(value, key) }
	}
	name := p.name()
	if !p.at("(") {
		return func(s *scope, value any) any { return s.index(value, name) }
	}
	args := p.arguments()
	return func(s *scope, value any) any { return callMethod(value, name, args(s)) }
}

func (p *parser) subscript() stage {
	bounds := [3]expression{constant(nil), constant(nil), constant(nil)}
	colons := 0
	for ; ; colons++ {
		if !p.at(":", "]") {
			bounds[colons] = p.expression()
		}
		if colons == 2 || !p.accept(":") {
			break
		}
	}
	p.expect("]")
	if colons == 0 {
		return func(s *scope, value any) any { return s.index(value, bounds[0](s)) }
	}
	return func(s *scope, value any) any { return s.slice(value, bounds[0](s), bounds[1](s), bounds[2](s)) }
}

// arguments reads those in brackets, if there are any.
func (p *parser) arguments() func(*scope) arguments {
	var names []string
	var values []expression
	if p.accept("(") {
		p.list(")", func() {
			name := ""
			if next := p.peek(1); next.kind == word && next.text == "=" {
				name = p.name()
				p.take()
			}
			names, values = append(names, name), append(values, p.expression())
		})
	}
	return func(s *scope) arguments {
		s.spend(4 * stepCost * len(values))
		a := arguments{run: s.run, named: &ordered.Object{}}
		for i, value := range values {
			if names[i] == "" {
				a.placed = append(a.placed, value(s))
			} else {
				a.named.Set(names[i], value(s))
			}
		}
		return a
	}
}

func (p *parser) filters(value expression) expression {
	var stages []stage
	for {
		switch {
		case p.accept("|"):
			stages = append(stages, p.filter())
		case p.accept("is"):
			stages = append(stages, p.test())
		default:
			return chain(value, stages)
		}
	}
}

func (p *parser) filter() stage {
	apply, args := filterNamed(p.name()), p.arguments()
	return func(s *scope, value any) any { return apply(value, args(s)) }
}

func (p *parser) test() stage {
	negated := p.accept("not")
	passes := testNamed(p.name())
	if p.peek(0).kind == literal || p.at("[", "{") || p.atName() && !p.at("else", "or", "and", "if", "is", "in", "not") {
		operand := p.suffixes(p.primary())
		return func(s *scope, value any) any {
			return passes(value, arguments{run: s.run, placed: []any{operand(s)}}) != negated
		}
	}
	args := p.arguments()
	return func(s *scope, value any) any { return passes(value, args(s)) != negated }
}
