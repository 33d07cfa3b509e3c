package keyring

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"edged/ota/trust"
)

const signsRelease = "sign the release "

// Review says what a proposal would change, for whoever is asked to sign it.
func (r *Ring) Review(p Proposal) (changes []string, err error) {
	defer trust.Survive(&err)
	x, err := r.parse(p)
	if err != nil {
		return nil, err
	}
	if p.Root != nil {
		changes = append(changes, fmt.Sprintf("root %d, valid until %s", x.root.Signed.Version, x.root.Signed.Expires.Format(time.DateOnly)))
	}
	for _, name := range []string{Root, Targets, Online} {
		for _, role := range tufRoles(name) {
			for _, change := range reviewRole(x.heldRoot, x.root, role, name) {
				if !slices.Contains(changes, change) {
					changes = append(changes, change)
				}
			}
		}
	}
	before, after := x.heldTargets.Signed, x.targets.Signed
	if after.Delegations != nil {
		return nil, errors.New("the proposal delegates to other keys, which edgectl never does")
	}
	if p.Targets != nil {
		changes = append(changes, fmt.Sprintf("list of releases %d, with %d, valid until %s", after.Version, len(after.Targets), after.Expires.Format(time.DateOnly)))
	}
	for _, name := range slices.Sorted(maps.Keys(after.Targets)) {
		if !reflect.DeepEqual(before.Targets[name], after.Targets[name]) {
			changes = append(changes, fmt.Sprintf("%s%s with the digest %s", signsRelease, releaseOf(name), after.Targets[name].Hashes["sha256"]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before.Targets)) {
		if after.Targets[name] == nil {
			changes = append(changes, "unsign the release "+releaseOf(name))
		}
	}
	return changes, nil
}

// reviewRole goes by the keys themselves, so that no key can hide under another's ID.
func reviewRole(held, next *trust.Root, role, name string) (changes []string) {
	if next.Signed.Roles[role] == nil || len(trust.KeysOf(next, role)) != len(next.Signed.Roles[role].KeyIDs) {
		changes = append(changes, fmt.Sprintf("DANGER: give the %s role keys that edgectl cannot read", name))
	}
	for _, key := range trust.KeysOf(next, role) {
		if !trust.Vouches(held, role, key) {
			changes = append(changes, fmt.Sprintf("add the %s key %s (%s)", name, ShortID(key), FormatPublic(key)))
		}
	}
	for _, key := range trust.KeysOf(held, role) {
		if !trust.Vouches(next, role, key) {
			changes = append(changes, fmt.Sprintf("revoke the %s key %s", name, ShortID(key)))
		}
	}
	if threshold(held, role) != threshold(next, role) {
		changes = append(changes, fmt.Sprintf("require %d of the %s keys", threshold(next, role), name))
	}
	return changes
}

func releaseOf(target string) string {
	return strings.Replace(strings.TrimSuffix(target, ".json"), "/", " ", 1)
}
