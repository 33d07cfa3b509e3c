package ledger

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"edged/internal/durable"
	"edged/internal/format"
)

const (
	stateVersion = 1
	stateFile    = "state.json"
	reserveFile  = "reserve"
	checksumKey  = `,"crc32":"`
)

// storedState is state.json. It may only gain fields, since a self-update can return to any earlier build.
type storedState struct {
	Sequence int64                 `json:"sequence"`
	Signer   ed25519.PublicKey     `json:"signer,omitempty"`
	Models   map[string]storedSlot `json:"models"`
}

// storedSlot repeats the start of the history in the fields that every build reads. A build that knows only those drops the rest.
type storedSlot struct {
	Serving  Release  `json:"serving"`
	Previous Release  `json:"previous,omitzero"`
	Proven   Release  `json:"proven,omitzero"` // the last release that passed, while Serving is on trial
	Trial    Assigned `json:"trial,omitzero"`
	slot
}

func (s slot) stored() storedSlot {
	stored := storedSlot{slot: s}
	choices := slices.DeleteFunc(s.choices(), func(e Entry) bool { return e.Deleted })
	for i, e := range choices {
		switch {
		case i == 0 && e.OnTrial:
			stored.Serving = e.Release
			stored.Trial = e.Assigned
		case i == 0:
			stored.Serving = e.Release
		case i == 1:
			stored.Previous = e.Release
		}
		if choices[0].OnTrial && !e.OnTrial && stored.Proven == (Release{}) {
			stored.Proven = e.Release
		}
	}
	return stored
}

func (s storedSlot) opened() slot {
	opened := s.slot
	if len(opened.History) > 0 {
		return opened
	}
	onTrial := s.Trial != Assigned{}
	for _, r := range []Release{s.Serving, s.Previous, s.Proven} {
		if r == (Release{}) || opened.find(r) >= 0 {
			continue
		}
		e := Entry{Assigned: Assigned{Release: r}, OnTrial: onTrial && r != s.Proven}
		if r == s.Trial.Release {
			e.Assigned = s.Trial
		}
		opened.History = append(opened.History, e)
		if slices.ContainsFunc(s.Failures, func(f Failure) bool { return f.Release == r }) {
			opened.void(len(opened.History) - 1)
		}
	}
	return opened
}

// save needs l.mu.
func (l *Ledger) save(next state) error {
	stored := storedState{Sequence: next.sequence, Signer: next.signer, Models: map[string]storedSlot{}}
	for name, held := range next.models {
		stored.Models[name] = held.stored()
	}
	data, err := format.Marshal(stateVersion, stored)
	if err != nil {
		return err
	}
	path := filepath.Join(l.dir, stateFile)
	if err := durable.WriteReserved(path, filepath.Join(l.dir, reserveFile), withChecksum(bytes.TrimSuffix(data, []byte("}")))); err != nil {
		return err
	}
	durable.KeepSpare(path)
	l.state = next
	l.unsaved = false
	l.garbled = nil
	return nil
}

// withChecksum closes a JSON object with a checksum of its other fields.
func withChecksum(fields []byte) []byte {
	return fmt.Appendf(slices.Clip(fields), "%s%08x\"}\n", checksumKey, crc32.ChecksumIEEE(fields))
}

// rotted reports whether a file has a checksum that it does not match. A flipped digit is still good JSON.
func rotted(data []byte) bool {
	at := bytes.LastIndex(data, []byte(checksumKey))
	return at >= 0 && !bytes.Equal(data, withChecksum(data[:at]))
}

// load reads the state, or its spare copy if that is the better of the two.
func (l *Ledger) load() error {
	path := filepath.Join(l.dir, stateFile)
	data, err := os.ReadFile(path)
	spare, _ := os.ReadFile(durable.SparePath(path)) // a missing spare is no better than a garbled one
	if errors.Is(err, fs.ErrNotExist) && len(spare) == 0 {
		return nil
	}
	stored, parseErr := parseState(data)
	if errors.Is(parseErr, format.ErrNewer) && !rotted(data) {
		return fmt.Errorf("%s: %w", path, parseErr)
	}
	if parseErr != nil || rotted(data) {
		other, spareErr := parseState(spare)
		switch {
		case spareErr == nil && (parseErr != nil || !rotted(spare)):
			stored = other
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		case parseErr != nil:
			l.garbled = fmt.Errorf("the releases must be fetched again: %s: %w", path, parseErr)
			return nil
		}
	}
	l.state = state{sequence: stored.Sequence, signer: stored.Signer, models: map[string]slot{}}
	for name, held := range stored.Models {
		l.state.models[name] = held.opened()
	}
	// Writing again mends whichever copy is bad, and gives a state without a checksum its reserve.
	l.unsaved = !bytes.Equal(data, spare) || !bytes.Contains(data, []byte(checksumKey))
	return nil
}

func parseState(data []byte) (stored storedState, err error) {
	err = format.Unmarshal(data, stateVersion, &stored)
	return stored, err
}
