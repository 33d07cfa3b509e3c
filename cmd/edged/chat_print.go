package main

import (
	"cmp"
	"io"

	"edged/task/chat"
)

// answerPrinter shows one answer. Thoughts go aside, so that a pipe gets the answer alone.
type answerPrinter struct {
	out, aside io.Writer
	answer     string
	thinking   bool // the last that was shown is a thought
}

func (p *answerPrinter) began() bool { return p.answer != "" || p.thinking }

func (p *answerPrinter) show(d chat.Delta) error {
	aside := d.Thought
	if aside != "" && !p.thinking {
		aside = "(Thinking: " + aside
		p.thinking = true
	}
	if d.Text != "" && p.thinking {
		aside += ")\n\n"
		p.thinking = false
	}
	p.answer += d.Text
	return cmp.Or(printer(p.aside)(aside), printer(p.out)(d.Text))
}

func (p *answerPrinter) end() error {
	var aside string
	if p.thinking {
		aside = ")\n(The model ended before it answered. If it ran out of tokens, raise --max-tokens or the context.)\n"
	}
	return cmp.Or(printer(p.aside)(aside), printer(p.out)("\n"))
}
