package serving

import (
	"fmt"

	"edged/task"
)

// misread says why a variant refuses every request for the release's task, if one does. A nil release has none.
func (r *release) misread() error {
	if r == nil {
		return nil
	}
	for _, t := range r.tasks {
		if refusal := task.Refusal(t); refusal != nil {
			return fmt.Errorf("%s %s: %w", r.Name, r.Version, refusal)
		}
	}
	return nil
}
