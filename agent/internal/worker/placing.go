package worker

import (
	"cmp"
	"slices"
	"strings"
)

// placing is what a Supervisor knows of where its release should run. It belongs to whoever has the turn.
type placing struct {
	successor  *successor // nil unless one is loading
	relief     *successor // on the CPU, for the run in progress; may be nil
	interim    string     // why the CPU stands in, if it does
	gpuUntried bool       // one has appeared since the worker that serves was loaded
	moves      int        // as in Result

	heeded    preference
	loadedFor string // the preferred back end when the worker that serves was loaded
	// verdicts has what auto last said of each entry of each variant, which a worker held to the CPU cannot know.
	verdicts [][]Placement
}

// preference is a back end to use in place of the faster, or the zero value.
type preference struct{ backend, reason string }

// Prefer has a release under auto move to a back end, or with "" to the faster. It returns at once.
func (s *Supervisor) Prefer(backend, reason string) {
	if backend == "" {
		reason = ""
	}
	if wish := (preference{backend, reason}); wish != s.wished() {
		s.wish.Store(&wish)
		s.wakeLoop()
	}
}

func (s *Supervisor) wished() preference { return *cmp.Or(s.wish.Load(), &preference{}) }

// Moving reports that another worker is loading to take over, or that Prefer has yet to be looked at.
func (s *Supervisor) Moving() bool {
	state := s.State()
	return state.moving || state.heeded.backend != s.wished().backend
}

// heed takes up the latest preference, and reports whether it is new.
func (s *Supervisor) heed() bool {
	wish := s.wished()
	if wish == s.heeded {
		return false
	}
	if wish.backend != s.heeded.backend && s.gpu.problem == "" {
		s.gpu.retry = nil
	}
	s.heeded = wish
	return true
}

// wanted is what a new worker would load if the GPU had no fault.
func (s *Supervisor) wanted() Spec {
	spec := s.spec
	spec.Variants = spec.Variants[s.State().First:]
	spec.PreferGPU = s.heeded.backend == Vulkan
	if s.heeded.backend == CPU {
		spec.Backend = CPU
	}
	return spec
}

// misplaced reports that a new worker might run the release somewhere better.
func (s *Supervisor) misplaced() bool {
	if s.heeded.backend == CPU {
		return s.usesGPU()
	}
	if s.gpu.problem != "" || s.gpuUntried {
		return true
	}
	if s.heeded.backend == s.loadedFor {
		return false
	}
	passedOver := func(p Placement) bool { return p.Backend == CPU && p.Timed }
	return s.heeded.backend == "" || anyEntry(s.loaded(), passedOver)
}

func (s *Supervisor) loaded() []Variant {
	state := s.State()
	return state.Variants[state.First:]
}

func (s *Supervisor) usesGPU() bool { return onGPU(s.loaded()) }

func undecided(variants []Variant) bool {
	return anyEntry(variants, func(p Placement) bool { return p.Undecided })
}

func anyEntry(variants []Variant, holds func(Placement) bool) bool {
	return slices.ContainsFunc(variants, func(v Variant) bool {
		return slices.ContainsFunc(v.Entries, func(e Entry) bool { return holds(e.Placement) })
	})
}

// noteVerdicts takes the variants that are loaded, as a new worker has them.
func (s *Supervisor) noteVerdicts(variants []Variant) {
	first := s.State().First
	for i, v := range variants {
		for entry, e := range v.Entries {
			if e.Choice != "" || s.spec.Backend != Auto {
				s.verdicts[first+i][entry] = e.Placement
			}
		}
	}
	if anyEntry(variants, func(p Placement) bool { return p.NoGPU }) {
		s.awaitGPU()
	}
}

// explained adds to what a worker says of an entry what only the supervisor knows.
func (s *Supervisor) explained(variant, entry int, p Placement) Placement {
	verdict := s.verdicts[variant][entry]
	p.Timed = verdict.Timed
	p.NoGPU = verdict.NoGPU
	switch {
	case s.interim != "":
		p.Choice = s.interim
	case s.gpu.problem != "":
		p.Choice = ""
	case p.NoGPU && verdict.Choice != "":
		p.Choice = verdict.Choice + "; edged will try a GPU that appears"
	case s.heeded.reason != "" && p.Backend == s.heeded.backend:
		p.Choice = strings.TrimSuffix(s.heeded.reason+"; "+verdict.Choice, "; ")
	default:
		p.Choice = verdict.Choice
	}
	return p
}

func (s *Supervisor) showPlacing() { s.update(s.describePlacing) }

func (s *Supervisor) describePlacing(state *State) {
	for variant := state.First; variant < len(state.Variants); variant++ {
		entries := slices.Clone(state.Variants[variant].Entries)
		for i := range entries {
			entries[i].Placement = s.explained(variant, i, entries[i].Placement)
		}
		state.Variants[variant].Entries = entries
	}
	if state.Ready {
		state.Problem = cmp.Or(s.gpu.problem, s.detoured)
		state.Wrong = s.wrong
	}
	timed := anyEntry(state.Variants[state.First:], func(p Placement) bool { return p.Timed })
	state.HasChoice = timed && s.gpu.problem == "" && s.wrong == ""
	state.Interim = s.interim != ""
	state.heeded = s.heeded
	state.moving = s.successor != nil
}
