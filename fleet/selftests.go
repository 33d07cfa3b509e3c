package fleet

import (
	"context"
	"fmt"
	"path/filepath"

	"edged/internal/protocol"
	"edged/ota/signing"
	"edged/release"
	"edged/release/check/examples"
	"edged/release/manifest"
	"edged/release/selftest"
)

// makeSelfTests records one for every model, by its file. A build of edged has none.
func makeSelfTests(ctx context.Context, d signing.Draft) (map[string][]byte, error) {
	m, err := manifest.Parse(d.ModelTOML)
	if err != nil || protocol.AgentArch(m.Name) != "" {
		return nil, err
	}
	tests := map[string][]byte{}
	for _, v := range m.Variants {
		for _, file := range v.Files() {
			test, err := selftest.Make(filepath.Join(d.Dir, file))
			if err != nil {
				return nil, fmt.Errorf("nothing was signed, since no self-test can be made for variant %s: %w\n"+
					"If it answers real inputs ('edged run' tries them), --no-self-test signs it without one; devices then cannot tell a GPU that computes it wrongly", v.Name, err)
			}
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			tests[file] = test
		}
	}
	return tests, nil
}

// addExamples gives a draft's self-test some real images, and each variant's answers to them.
func addExamples(ctx context.Context, d *signing.Draft, options PushOptions) error {
	m, err := release.Parse(d.Dir, d.ModelTOML)
	if err != nil {
		return err
	}
	encoded, files, err := examples.Make(ctx, m, d.Dir, options.Samples)
	if err != nil {
		return err
	}
	if d.SelfTests == nil {
		d.SelfTests = map[string][]byte{}
	}
	d.SelfTests[selftest.ExamplesKey] = encoded
	if options.Chose != nil {
		options.Chose(files)
	}
	return nil
}
