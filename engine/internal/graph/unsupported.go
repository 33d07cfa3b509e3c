package graph

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Unsupported lists what a valid model uses and edged lacks. It matches errors.ErrUnsupported.
type Unsupported []string

// Unsupportedf returns an Unsupported with one entry.
func Unsupportedf(format string, args ...any) error {
	return Unsupported{fmt.Sprintf(format, args...)}
}

func (u Unsupported) Error() string {
	return "the model uses what edged does not support: " + strings.Join(u, "; ") +
		". Use a model without these; docs/reference/models.md in the source lists what runs"
}

// Is lets callers match the standard library's error.
func (Unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

// Collect adds err's entries to u if it is an Unsupported, and returns any other error.
func (u *Unsupported) Collect(err error) error {
	var more Unsupported
	if !errors.As(err, &more) {
		return err
	}
	for _, entry := range more {
		u.Add(entry)
	}
	return nil
}

// Add lists one more thing, unless it is there already.
func (u *Unsupported) Add(entry string) {
	if !slices.Contains(*u, entry) {
		*u = append(*u, entry)
	}
}

// Err returns u as an error, or nil if nothing is lacking.
func (u Unsupported) Err() error {
	if len(u) == 0 {
		return nil
	}
	return u
}
