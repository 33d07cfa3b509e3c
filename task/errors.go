package task

import (
	"errors"
	"fmt"

	"edged/engine"
	"edged/task/media/picture"
)

// What can be wrong with a caller's image.
var (
	ErrImage     = picture.ErrUnreadable
	ErrImageSize = picture.ErrTooLarge
)

// ErrNotFinite is the model's failure, and no caller's.
var ErrNotFinite = errors.New("the model's output holds NaN or infinity: check mean and std in model.toml, and the model itself")

type inputError struct{ error }

func (inputError) Is(target error) bool { return target == engine.ErrInput }

// BadInput makes an error that blames the caller.
func BadInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// BlamesCaller reports whether err is the request's fault, and says nothing about the model.
func BlamesCaller(err error) bool {
	return errors.Is(err, engine.ErrInput) || errors.Is(err, ErrImage) || errors.Is(err, ErrImageSize)
}

var (
	// ErrLabels is matched when a model fits its task, but the labels are not as many as its classes.
	ErrLabels = errors.New("the labels do not fit")
	// ErrOutputs is matched when a model's outputs are of no form that the task reads.
	ErrOutputs = errors.New("the outputs do not fit")

	// ErrNeverLoaded is matched by misfits that every version of edged has refused, so that no device holds such a release.
	ErrNeverLoaded = errors.New("the release cannot load")
)

// marked is an error that also matches some of those above, without their words.
type marked struct {
	error
	marks []error
}

// Mark makes err match the marks too.
func Mark(err error, marks ...error) error { return marked{err, marks} }

func (m marked) Unwrap() []error { return append([]error{m.error}, m.marks...) }
