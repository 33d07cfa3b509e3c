package fleet

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestNothingIsSignedIfASelfTestCannotBeMade(t *testing.T) {
	c, _ := serve(t, recordedFleet(t, ""))
	ctx := t.Context()
	before, err := remote{c}.State(ctx)
	must(t, err)
	model := filepath.Join(t.TempDir(), "empty.onnx")
	must(t, os.WriteFile(model, nil, 0o600))
	options := PushOptions{NoLoad: true}
	_, err = c.Push(ctx, model, options)
	wantError(t, err, "no self-test can be made")
	_, err = c.Bundle(ctx, model, BundleOptions{Push: options, File: t.TempDir()})
	wantError(t, err, "--no-self-test")
	after, err := remote{c}.State(ctx)
	must(t, err)
	if !bytes.Equal(before.Targets, after.Targets) {
		t.Error("the list of releases changed")
	}
}
