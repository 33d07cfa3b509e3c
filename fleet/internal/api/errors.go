package api

import (
	"errors"
	"fmt"
)

// Errors that the caller, not the controller, can mend.
var (
	ErrConflict = errors.New("conflict")
	ErrInvalid  = errors.New("invalid")
	ErrUnknown  = errors.New("unknown")
)

// Refuse returns an error that has a message of its own, and matches kind.
func Refuse(kind error, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), kind}
}

type refusal struct {
	error
	kind error
}

func (r refusal) Is(target error) bool { return target == r.kind }
