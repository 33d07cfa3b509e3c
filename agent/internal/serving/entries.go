package serving

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A caller names an entry as "model:entry", wherever a model's name goes. No model's name has a colon.
const entrySeparator = ":"

// noEntry is what the bare name of a model with several entries means.
const noEntry = -1

func modelName(called string) string {
	name, _, _ := strings.Cut(called, entrySeparator)
	return name
}

// entryCalled numbers the entry that a caller means.
func (r *release) entryCalled(called string) (int, error) {
	entries := r.Variants[0].Entries
	_, name, isNamed := strings.Cut(called, entrySeparator)
	switch {
	case !isNamed && len(entries) == 1:
		return 0, nil
	case !isNamed:
		return noEntry, nil
	}
	entry := slices.Index(r.Variants[0].EntryNames(), name)
	if entry < 0 {
		return 0, fmt.Errorf("%w %.80q: this device serves %s", ErrNotFound, called, r.entryNames())
	}
	return entry, nil
}

func (r *release) needsEntry() error {
	return BadInput("%s has several entries: call one of %s", r.Name, r.entryNames())
}

// entries lists what a caller may name in place of a model that has several. It is nil for any other.
func (r *release) entries() []string {
	if len(r.Variants[0].Entries) == 1 {
		return nil
	}
	return r.Variants[0].EntryNames()
}

// entryNames words the names by which the release can be called.
func (r *release) entryNames() string {
	var names []string
	for _, entry := range r.entries() {
		names = append(names, r.Name+entrySeparator+entry)
	}
	return cmp.Or(strings.Join(names, ", "), r.Name)
}
