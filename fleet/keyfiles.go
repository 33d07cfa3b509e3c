package fleet

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"slices"

	"edged/fleet/internal/folder"
	"edged/ota/keyring"
)

// Nothing in this file needs a controller.

// AskPassphrase is called only once a passphrase is needed, since it may ask a person.
type AskPassphrase func() (string, error)

func operatorFolder(dir string) string { return folder.Folder{Dir: dir}.Path(folder.Operator) }

// KeyFiles lists the operator's signing keys in a fleet's folder.
func KeyFiles(dir string) []string { return keyring.Files(operatorFolder(dir)) }

// NeedPassphrase reports whether any of the keys is encrypted.
func NeedPassphrase(keyFiles []string) bool { return slices.ContainsFunc(keyFiles, keyring.Encrypted) }

// NewKey writes a key to a new file, and returns its public half for KeyChange.Add.
func NewKey(file string, choose AskPassphrase) (public string, err error) {
	if _, err := os.Lstat(file); err == nil {
		return "", fmt.Errorf("%s already exists, and a key is never overwritten: choose another name", file)
	}
	passphrase, err := choose()
	if err != nil {
		return "", err
	}
	key, err := keyring.Generate(file, passphrase)
	if err != nil {
		return "", err
	}
	return keyring.FormatPublic(keyring.Public(key)), nil
}

// ChangePassphrase changes no key unless old opens them all. It returns the files that it changed, even with an error.
func ChangePassphrase(keyFiles []string, old string, choose AskPassphrase) (changed []string, err error) {
	keys := make([]ed25519.PrivateKey, len(keyFiles))
	for i, file := range keyFiles {
		keys[i], err = keyring.Load(file, old)
		if err != nil {
			return nil, err
		}
	}
	chosen, err := choose()
	if err != nil {
		return nil, err
	}
	for i, file := range keyFiles {
		if err := keyring.Save(file, keys[i], chosen); err != nil {
			return keyFiles[:i], err
		}
	}
	return keyFiles, nil
}

// SignOptions adjusts the signing of a proposal.
type SignOptions struct {
	KeyFile    string // signs in place of the keys in the operator's folder, if set
	Passphrase string
	DryRun     bool // only say what the proposal changes
	Warn       func(string)
}

// SignProposal adds this machine's signatures to the proposal in file. It says what
// the proposal changes, even if signing then fails, and whose signatures it still lacks.
func SignProposal(dir, file string, options SignOptions) (changes []string, lacks string, err error) {
	proposal, err := keyring.LoadProposal(file)
	if err != nil {
		return nil, "", err
	}
	ring, err := options.openRing(dir, proposal)
	if err != nil {
		return nil, "", err
	}
	if err := ring.Follow(proposal.Base.Roots); err != nil {
		return nil, "", err
	}
	changes, err = ring.Review(proposal)
	if err != nil || options.DryRun {
		return changes, "", err
	}
	lacks, err = ring.Endorse(&proposal)
	if err != nil {
		return changes, "", err
	}
	return changes, lacks, proposal.Save(file)
}

func (o SignOptions) openRing(dir string, proposal keyring.Proposal) (*keyring.Ring, error) {
	if o.KeyFile == "" {
		return keyring.Open(operatorFolder(dir), o.Passphrase)
	}
	ring, firstUse, err := keyring.OpenBeside(o.KeyFile, o.Passphrase, proposal)
	if err == nil && firstUse && o.Warn != nil {
		o.Warn("from now on this key trusts the root " + ring.Fingerprint() + ": check that 'edgectl keys list' shows the same")
	}
	return ring, err
}
