package decoder

// lookahead is the pass that feeds each slot the token just picked for it. It runs while the caller
// deals with those tokens. A wrong guess does no harm, since it writes only past the end of each slot.
type lookahead struct {
	pass
	done           chan error
	running, ready bool
	err            error
}

// settle waits until nothing is running.
func (a *lookahead) settle() {
	if a.running {
		a.err = <-a.done
		a.running = false
		a.ready = true
	}
}

// take gives p its output, if p is what was guessed.
func (a *lookahead) take(p *pass) bool {
	a.settle()
	guessed := a.ready && a.equal(p)
	a.ready = false
	if guessed {
		p.output = a.output
	}
	return guessed
}

// lookAhead guesses only while a GPU is generating: the CPU would take its time from the caller.
func (m *Model) lookAhead(feeds []Feed) {
	if m.config.Accelerator == nil || len(feeds) == 0 || len(feeds) > mostBatched || !m.canTruncate() {
		return
	}
	var next [mostBatched]Feed
	var tokens [mostBatched]int32
	var all [mostBatched]int
	for i, f := range feeds {
		if len(f.Tokens) != 1 || len(f.Positions) > 0 || f.Logits > 0 || m.lengths[f.Slot] == m.Context() {
			return
		}
		all[i] = i
		tokens[i] = m.predictions[i].Token
		next[i] = f
		next[i].Tokens = tokens[i : i+1]
	}
	a := &m.ahead
	m.fillBatch(&a.pass, next[:], all[:len(feeds)])
	if a.shape != m.work.shape { // it may have to be compiled, and the tokens should not wait for that
		return
	}
	if a.prepare(m) == nil {
		a.running = true
		go func() { a.done <- a.runPrepared(m) }()
	}
}
