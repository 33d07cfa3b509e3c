package serving

import (
	"context"
	"fmt"

	"edged/release/space"
	"edged/task/embed"
)

// measureSpace takes the fingerprint of an embed release from the best variant that is loaded.
// A signed release's ladder was compared when it was pushed, and any other's is compared here.
func (r *release) measureSpace(ctx context.Context) error {
	for i, t := range r.tasks {
		vectors, err := embed.Probe(ctx, t, r.runner(&attempt{variant: i}))
		if err != nil {
			return fmt.Errorf("variant %s: %w", r.Variants[i].Name, err)
		}
		if i == 0 {
			r.space = &space.Fingerprint{Name: r.Embed.Space, Vectors: vectors}
		} else if err := embed.CheckVectors(r.Manifest, i, vectors, r.space.Vectors); err != nil {
			return err
		}
		if r.source.signed() {
			break
		}
	}
	return nil
}

// keepSpace refuses an update whose vectors differ from those that apps get now, unless it gives their space another name.
// It never stands in the way of going back to a release that has served.
func (r *Registry) keepSpace(next *release) error {
	current := r.release(next.Name)
	if next.source.Proven || next.space == nil || current == nil || current.space == nil {
		return nil
	}
	return current.space.CheckSuccessor(*next.space, current.Version)
}

// Space returns the fingerprint of a model's vectors, or nil if it gives none. loaded is false if no release of it is.
func (r *Registry) Space(name string) (_ *space.Fingerprint, loaded bool) {
	release := r.release(modelName(name))
	if release == nil {
		return nil, false
	}
	return release.space, true
}

// spaceName is empty for a release that gives no vectors.
func (r *release) spaceName() string {
	if r.Embed == nil {
		return ""
	}
	return r.Embed.Space
}
