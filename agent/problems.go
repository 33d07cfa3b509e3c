package agent

import (
	"log/slog"
	"slices"
	"sync"
)

// problems are for the status to show. Unlike the registry's, none keeps the device from being ready.
type problems struct{ bySubject sync.Map }

// set logs a problem that is new, and with nil forgets the subject's. It reports whether anything changed.
func (p *problems) set(log *slog.Logger, subject string, problem error) (changed bool) {
	if problem == nil {
		_, changed = p.bySubject.LoadAndDelete(subject)
		return changed
	}
	known, _ := p.bySubject.Swap(subject, problem.Error())
	if changed = known != problem.Error(); changed {
		log.Error(problem.Error())
	}
	return changed
}

func (p *problems) list() (texts []string) {
	for _, text := range p.bySubject.Range {
		texts = append(texts, text.(string))
	}
	slices.Sort(texts)
	return texts
}
