package operator

import (
	"bytes"
	"errors"
	"testing"

	"edged/internal/testenv"
)

func TestNothingIsSignedIfASelfTestCannotBeMade(t *testing.T) {
	c, _ := serve(t, firstRelease(t, ""))
	ctx := t.Context()
	before, err := destination{c}.Targets(ctx)
	must(t, err)
	options := PushOptions{SelfTest: func(string) ([]byte, error) { return nil, errors.New("out of memory") }}
	_, err = c.Push(ctx, testenv.SmallModel(), options)
	wantError(t, err, "out of memory")
	_, err = c.Bundle(ctx, testenv.SmallModel(), BundleOptions{Push: options, File: t.TempDir()})
	wantError(t, err, "--no-self-test")
	after, err := destination{c}.Targets(ctx)
	must(t, err)
	if !bytes.Equal(before, after) {
		t.Error("the list of releases changed")
	}
}
