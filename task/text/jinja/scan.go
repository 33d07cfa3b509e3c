package jinja

import (
	"strconv"
	"strings"
	"unicode"
)

type tokenKind int

const (
	endOfSource tokenKind = iota
	rawText
	word // a name, an operator, or the bracket of a tag
	literal
)

type token struct {
	kind  tokenKind
	text  string
	value any
	line  int
}

func (p *parser) emit(kind tokenKind, text string, value any) {
	p.tokens = append(p.tokens, token{kind, text, value, p.line})
}

func nextTag(source string) int {
	for i := 0; i+1 < len(source); i++ {
		if source[i] == '{' && strings.IndexByte("{%#", source[i+1]) >= 0 {
			return i
		}
	}
	return len(source)
}

// scan splits the source into tokens, and applies the rules for white space around tags.
func (p *parser) scan(source string) {
	for rest := source; rest != ""; {
		at := nextTag(rest)
		text, tag := rest[:at], rest[at:]
		if tag == "" {
			p.emit(rawText, text, nil)
			return
		}
		before, inside := source[:len(source)-len(tag)], tag[2:]
		switch unindented := strings.TrimRight(before, " \t"); {
		case strings.HasPrefix(inside, "-"):
			text, inside = strings.TrimRightFunc(text, unicode.IsSpace), inside[1:]
		case strings.HasPrefix(inside, "+"):
			inside = inside[1:]
		case tag[1] != '{' && (unindented == "" || strings.HasSuffix(unindented, "\n")):
			text = strings.TrimRight(text, " \t")
		}
		p.emit(rawText, text, nil)
		p.line += strings.Count(rest[:at], "\n")
		rest = p.scanTag(tag[:2], inside)
		p.line += strings.Count(tag[:len(tag)-len(rest)], "\n")
	}
}

// scanTag returns the source after the tag.
func (p *parser) scanTag(opening, rest string) string {
	closing := map[string]string{"{{": "}}", "{%": "%}", "{#": "#}"}[opening]
	if opening == "{#" {
		end := strings.Index(rest, closing)
		if end < 0 {
			fail("a comment does not end")
		}
		if end > 0 && rest[end-1] == '-' {
			return strings.TrimLeftFunc(rest[end+2:], unicode.IsSpace)
		}
		return strings.TrimPrefix(rest[end+2:], "\n")
	}
	p.emit(word, opening, nil)
	defer p.emit(word, closing, nil)
	for braces := 0; ; {
		switch rest = strings.TrimLeftFunc(rest, unicode.IsSpace); {
		case rest == "":
			fail("a %s lacks its %s", opening, closing)
		case braces > 0:
		case strings.HasPrefix(rest, "-"+closing):
			return strings.TrimLeftFunc(rest[3:], unicode.IsSpace)
		case strings.HasPrefix(rest, "+"+closing):
			return rest[3:]
		case strings.HasPrefix(rest, closing) && closing == "%}":
			return strings.TrimPrefix(rest[2:], "\n")
		case strings.HasPrefix(rest, closing):
			return rest[2:]
		}
		braces += strings.Count(rest[:1], "{") - strings.Count(rest[:1], "}")
		rest = rest[p.scanToken(rest):]
	}
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

func isLetter(b byte) bool { return b == '_' || b|0x20 >= 'a' && b|0x20 <= 'z' }

func span(text string, from int, in func(byte) bool) int {
	for from < len(text) && in(text[from]) {
		from++
	}
	return from
}

func (p *parser) scanToken(text string) (length int) {
	switch first := text[0]; {
	case first == '"' || first == '\'':
		return p.scanString(text)
	case isDigit(first):
		return p.scanNumber(text)
	case isLetter(first):
		length = span(text, 0, func(b byte) bool { return isLetter(b) || isDigit(b) })
	case len(text) > 1 && strings.Contains(" == != <= >= // ** ", " "+text[:2]+" "):
		length = 2
	default:
		length = 1
	}
	p.emit(word, text[:length], nil)
	return length
}

func (p *parser) scanNumber(text string) int {
	length := span(text, 0, isDigit)
	afterDot := p.tokens[len(p.tokens)-1].text == "."
	if !afterDot && length+1 < len(text) && text[length] == '.' && isDigit(text[length+1]) {
		length = span(text, length+1, isDigit)
		f, _ := strconv.ParseFloat(text[:length], 64) // at worst infinite
		p.emit(literal, text[:length], f)
		return length
	}
	n, err := strconv.ParseInt(text[:length], 10, 64)
	if err != nil {
		fail("the number %.40s is too large", text[:length])
	}
	p.emit(literal, text[:length], n)
	return length
}

func (p *parser) scanString(text string) int {
	var value strings.Builder
	for rest := text[1:]; rest != ""; {
		switch {
		case rest[0] == text[0]:
			p.emit(literal, "a string", value.String())
			return len(text) - len(rest) + 1
		case strings.HasPrefix(rest, "\\\n"):
			rest = rest[2:]
			continue
		case rest[0] == '\\' && len(rest) > 1:
			if r, _, tail, err := strconv.UnquoteChar(rest, rest[1]); err == nil {
				value.WriteRune(r)
				rest = tail
				continue
			}
		}
		value.WriteByte(rest[0])
		rest = rest[1:]
	}
	fail("a string does not end")
	return 0
}
