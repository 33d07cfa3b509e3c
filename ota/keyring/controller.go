package keyring

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edged/ota/trust"
)

// PushMends marks a controller's warning that a push need not repeat, since it removes the cause.
const PushMends = "the next push mends that"

// Controller is a fleet's repository, as the holder of a ring reaches it.
type Controller interface {
	State(ctx context.Context) (State, error)
	// NewOnlineKey makes a key that takes over once a root names it.
	NewOnlineKey(ctx context.Context) (ed25519.PublicKey, error)
	// Apply takes a signed proposal, and any of its base's roots that the controller lacks.
	Apply(ctx context.Context, p Proposal) error
}

// Begin starts a change to the controller's state, after doing what Recover does if the ring has the keys for it.
func (r *Ring) Begin(ctx context.Context, c Controller) (*Draft, error) {
	d, err := r.draftFrom(ctx, c)
	if err != nil {
		return nil, err
	}
	var changes []string
	var cause string
	switch {
	case d.Behind():
		cause = "the controller lacked later changes of keys, as after a restore"
		changes, err = d.recover(ctx, c, false)
	case d.misdated() && r.signsAlone(Root, d.root):
		cause = "the root was signed while the clock was not set"
		d.Renew()
		changes, err = d.commit(ctx, c)
	default:
		return d, nil
	}
	if err != nil {
		return nil, err
	}
	changes = slices.DeleteFunc(changes, func(change string) bool { return strings.HasPrefix(change, signsRelease) })
	r.warn(fmt.Sprintf("%s, which is now mended (%s): take a new backup", cause, strings.Join(changes, "; ")))
	d, err = r.draftFrom(ctx, c)
	if err == nil && d.Behind() {
		return nil, errors.New("the controller has learnt of yet more changes of keys: try again")
	}
	return d, err
}

func (r *Ring) draftFrom(ctx context.Context, c Controller) (*Draft, error) {
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	d, err := r.Draft(state)
	if err != nil {
		return nil, err
	}
	d.newOnlineKey = func() (ed25519.PublicKey, error) { return c.NewOnlineKey(ctx) }
	return d, nil
}

// Change signs what edit does, hands it to the controller, and says what changed.
// If more keys must sign, nothing changes, and the error is a *Pending.
func (r *Ring) Change(ctx context.Context, c Controller, edit func(*Draft) error) (changes []string, err error) {
	d, err := r.Begin(ctx, c)
	if err != nil {
		return nil, err
	}
	err = edit(d)
	if err != nil {
		return nil, err
	}
	return d.commit(ctx, c)
}

func (d *Draft) commit(ctx context.Context, c Controller) (changes []string, err error) {
	p, err := d.Propose()
	if err != nil {
		return nil, err
	}
	err = d.ring.Complete(&p)
	if err != nil {
		return nil, err
	}
	changes, err = d.ring.submit(ctx, c, p)
	if err != nil {
		return nil, err
	}
	return changes, d.Tidy()
}

// Submit hands the controller a proposal that several holders of keys have signed, and says what changed.
func (r *Ring) Submit(ctx context.Context, c Controller, file string) (changes []string, err error) {
	p, err := LoadProposal(file)
	if err != nil {
		return nil, err
	}
	d, err := r.draftFrom(ctx, c)
	if err != nil {
		return nil, err
	}
	if int64(len(p.Base.Roots)) != r.Root.Signed.Version || p.Targets != nil && string(p.Base.Targets) != string(d.base.Targets) {
		return nil, errors.New("the proposal has been applied, or overtaken by another change: see 'edgectl keys list', and make the change again if need be")
	}
	lacks, err := r.Lacks(p)
	if err != nil {
		return nil, err
	}
	if lacks != "" {
		return nil, &Pending{Path: file, Lacks: lacks}
	}
	p.Base.Roots = r.roots
	return r.submit(ctx, c, p)
}

func (r *Ring) submit(ctx context.Context, c Controller, p Proposal) (changes []string, err error) {
	changes, err = r.Review(p)
	if err != nil {
		return nil, err
	}
	err = c.Apply(ctx, p)
	if err != nil {
		return nil, err
	}
	return changes, r.Applied(p)
}

// Applied records that the controller has taken a proposal.
func (r *Ring) Applied(p Proposal) error {
	if p.Root != nil {
		next, err := trust.NextRoot(r.Root, p.Root)
		if err != nil {
			return err
		}
		r.advance(next, p.Root)
	}
	err := r.saveRoots()
	if err != nil || p.Targets == nil {
		return err
	}
	return r.remember(p.Targets)
}

func (r *Ring) signsAlone(role string, root *trust.Root) bool {
	keys, _ := r.Keys(role, root) // whatever keeps a key shut shows when it has to sign
	return len(keys) >= threshold(root, role)
}

func (r *Ring) holdsAny(keys []ed25519.PublicKey) bool {
	return slices.ContainsFunc(keys, func(key ed25519.PublicKey) bool { return r.fileOf(key) != "" })
}

func (r *Ring) warn(warning string) {
	if r.Warn != nil {
		r.Warn(warning)
	}
}
