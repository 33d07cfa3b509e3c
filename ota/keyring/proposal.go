package keyring

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/durable"
	"edged/internal/format"
	"edged/internal/plaintext"
	"edged/ota/trust"
)

const (
	proposalVersion  = 1
	proposalsDir     = "proposals"
	maxProposalBytes = 32 << 20
)

// State is a fleet's signed metadata as it stands.
type State struct {
	Roots   [][]byte `json:"roots"` // from version 1
	Targets []byte   `json:"targets"`
	// Next is the version for the next list of releases. The first release's controller offers none.
	Next int64 `json:"next,omitempty"`
	// Later continues Roots with those that devices have handed a restored controller.
	Later [][]byte `json:"later_roots,omitempty"`
	// Rival is a device's root of the same version as the last, if they differ.
	Rival []byte `json:"rival_root,omitempty"`
}

// Proposal is a change to a State. It travels as a file from one holder of a key to the next.
type Proposal struct {
	Base    State  `json:"base"`
	Root    []byte `json:"root,omitempty"`
	Targets []byte `json:"targets,omitempty"`
	Index   []byte `json:"index,omitempty"` // of the release that it adds
}

// LoadProposal reads what Save wrote.
func LoadProposal(path string) (p Proposal, err error) {
	data, err := plaintext.ReadFile(path, maxProposalBytes)
	if err != nil {
		return p, err
	}
	if err := format.Unmarshal(plaintext.UTF8(data), proposalVersion, &p); err != nil {
		return p, fmt.Errorf("%s is not a proposal that edgectl wrote: %w", path, err)
	}
	return p, nil
}

// Save replaces the file at path.
func (p Proposal) Save(path string) error { return format.Save(path, proposalVersion, p) }

// parsed is a proposal whose base has been verified.
type parsed struct {
	heldRoot, root       *trust.Root // the same, unless it changes
	heldTargets, targets *trust.Targets
}

func (r *Ring) parse(p Proposal) (x parsed, err error) {
	defer trust.Survive(&err)
	x.heldRoot, x.root = r.Root, r.Root
	x.heldTargets, err = r.lists.Parse(r.Root, Targets, p.Base.Targets)
	if err != nil && p.Targets == nil {
		return x, fmt.Errorf("the list of releases that it changes cannot be trusted: %w", err)
	}
	if err != nil {
		x.heldTargets = metadata.Targets() // after a restore; a review then names every release as new
	}
	if p.Root != nil {
		if x.root, err = metadata.Root().FromBytes(p.Root); err != nil {
			return x, err
		}
		if x.root.Signed.Version != r.Root.Signed.Version+1 {
			return x, errors.New("the proposal has been applied, or overtaken by another change: see 'edgectl keys list'")
		}
	}
	if x.targets = x.heldTargets; p.Targets != nil {
		x.targets, err = metadata.Targets().FromBytes(p.Targets)
	}
	return x, err
}

// sign adds every signature that the ring can, and says whether there was any.
func (r *Ring) sign(p *Proposal, x parsed) (signed bool, err error) {
	defer trust.Survive(&err)
	var byRoot, byTargets int
	if p.Root != nil {
		p.Root, byRoot, err = countersign(r, x.root, Root, x.heldRoot, x.root)
	}
	if p.Targets != nil && err == nil {
		p.Targets, byTargets, err = countersign(r, x.targets, Targets, x.root)
	}
	return byRoot+byTargets > 0, err
}

// Endorse signs someone else's proposal, and returns what Lacks then says.
func (r *Ring) Endorse(p *Proposal) (lacks string, err error) {
	x, err := r.parse(*p)
	if err != nil {
		return "", err
	}
	err = r.checkBasis(*p, x)
	if err != nil {
		return "", err
	}
	if signed, err := r.sign(p, x); err != nil {
		return "", err
	} else if !signed {
		return "", errors.New("no key here counts towards this proposal: name one that does with --key")
	}
	return x.lacks(*p)
}

// checkBasis refuses a list that would bring back a release which the ring has seen unsigned.
func (r *Ring) checkBasis(p Proposal, x parsed) (err error) {
	defer trust.Survive(&err)
	shown, err := r.lists.Parse(r.Root, Targets, p.Base.Targets)
	if err != nil || p.Targets == nil {
		return nil // the review names every release that it would sign
	}
	b, err := r.reconcile(shown, p.Base.Targets)
	if err != nil {
		return err
	}
	var revived []string
	unsigns := false
	for name := range shown.Signed.Targets {
		if x.targets.Signed.Targets[name] == nil {
			unsigns = true
		} else if b.entries[name] == nil {
			revived = append(revived, releaseOf(name))
		}
	}
	// Releases are unsigned one at a time, so a step towards that must pass.
	if len(revived) == 0 || unsigns {
		return nil
	}
	slices.Sort(revived)
	return fmt.Errorf("the proposal is built on an older list of releases, and would sign %.200q again: have its maker run 'edgectl keys unsign' first", strings.Join(revived, ", "))
}

// Lacks says whose signatures a proposal still needs, if any.
func (r *Ring) Lacks(p Proposal) (lacks string, err error) {
	x, err := r.parse(p)
	if err != nil {
		return "", err
	}
	return x.lacks(p)
}

func (x parsed) lacks(p Proposal) (lacks string, err error) {
	defer trust.Survive(&err)
	var wanted []string
	if p.Root != nil {
		wanted = append(wanted, shortfall(x.heldRoot, Root, x.root), shortfall(x.root, Root, x.root))
	}
	if p.Targets != nil {
		wanted = append(wanted, shortfall(x.root, Targets, x.targets))
	}
	return strings.Join(slices.Compact(slices.DeleteFunc(wanted, func(s string) bool { return s == "" })), ", and "), nil
}

func countersign[T metadata.Roles](r *Ring, meta *metadata.Metadata[T], role string, roots ...*trust.Root) (data []byte, count int, err error) {
	keys, err := r.Keys(role, roots...)
	if err != nil && !heldElsewhere(err) {
		return nil, 0, err
	}
	data, err = Countersign(meta, keys...)
	return data, len(keys), err
}

func shortfall[T metadata.Roles](root *trust.Root, role string, meta *metadata.Metadata[T]) string {
	if root.VerifyDelegate(role, meta) == nil {
		return ""
	}
	keys := trust.KeysOf(root, role)
	var absent []string
	for _, key := range keys {
		if !slices.ContainsFunc(meta.Signatures, func(s metadata.Signature) bool { return s.KeyID == trust.KeyID(key) }) {
			absent = append(absent, ShortID(key))
		}
	}
	more := threshold(root, role) - (len(keys) - len(absent))
	if more < 1 {
		return "valid " + role + " signatures: it was altered after it was signed"
	}
	return fmt.Sprintf("%d more of the %s keys (%s) to sign", more, role, strings.Join(absent, ", "))
}

// Pending says that a proposal waits for other keys.
type Pending struct{ Path, Lacks string }

func (p *Pending) Error() string {
	return fmt.Sprintf("nothing has changed yet: this needs %s. Have its holder run 'edgectl keys sign' on %s, then run 'edgectl keys submit' on it", p.Lacks, p.Path)
}

// Complete signs a proposal. If that is not enough, it saves it and fails with *Pending.
func (r *Ring) Complete(p *Proposal) error {
	x, err := r.parse(*p)
	if err != nil {
		return err
	}
	if _, err := r.sign(p, x); err != nil {
		return err
	}
	if p.Root == nil && p.Targets != nil {
		_, err := r.lists.Parse(r.Root, Targets, p.Targets) // which Applied and the next draft then need not repeat
		if err == nil {
			return nil
		}
	}
	lacks, err := x.lacks(*p)
	if err != nil || lacks == "" {
		return err
	}
	sum := sha256.Sum256(slices.Concat(p.Root, p.Targets))
	path := filepath.Join(r.dir, proposalsDir, fmt.Sprintf("%x.json", sum[:4]))
	if err := durable.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := p.Save(path); err != nil {
		return err
	}
	return &Pending{path, lacks}
}

// OpenBeside opens a key that is kept apart from any fleet's folder. The
// root that it trusts is kept beside it, and is at first the proposal's own.
func OpenBeside(keyFile, passphrase string, p Proposal) (r *Ring, firstUse bool, err error) {
	dir := filepath.Dir(keyFile)
	if _, err := os.Stat(filepath.Join(dir, trust.RootFile)); errors.Is(err, os.ErrNotExist) && len(p.Base.Roots) > 0 {
		root := p.Base.Roots[len(p.Base.Roots)-1]
		_, keyErr := readKey(keyFile)
		_, rootErr := trust.ParseRoot(root)
		if err := errors.Join(keyErr, rootErr); err != nil {
			return nil, false, err
		}
		if err := trust.Put(dir, trust.RootFile, root); err != nil {
			return nil, false, err
		}
		firstUse = true
	}
	if r, err = Open(dir, passphrase, keyFile); err == nil {
		r.files = []string{keyFile}
	}
	return r, firstUse, err
}

// Fingerprint names the trusted root for people.
func (r *Ring) Fingerprint() string {
	sum := sha256.Sum256(r.rootData)
	return fmt.Sprintf("%x", sum[:12])
}
