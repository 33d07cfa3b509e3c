package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"edged/internal/cli"
)

// progress shows one bar at a time on a terminal, and nothing elsewhere.
type progress struct {
	inBytes bool
	doing   string
	bar     *progressbar.ProgressBar
}

// show draws a spinner if the total is negative. A bar that cannot be drawn is no reason to stop.
func (p *progress) show(doing string, done, total int64) {
	if p.bar == nil || doing != p.doing {
		if p.clear(); !term.IsTerminal(int(os.Stderr.Fd())) {
			return
		}
		p.doing, p.bar = doing, progressbar.NewOptions64(total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(cli.Cell(doing)),
			progressbar.OptionShowBytes(p.inBytes), progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(100*time.Millisecond))
	}
	_ = p.bar.Set64(done)
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
	}
}

// byteBar follows one transfer.
func byteBar(doing string) func(done, total int64) {
	p := &progress{inBytes: true}
	return func(done, total int64) { p.show(doing, done, total) }
}
