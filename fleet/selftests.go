package fleet

import (
	"context"
	"fmt"
	"path/filepath"

	"edged/internal/protocol"
	"edged/ota/signing"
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
