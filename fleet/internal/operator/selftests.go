package operator

import (
	"context"
	"fmt"
	"path/filepath"

	"edged/internal/manifest"
	"edged/internal/wire"
	"edged/ota"
)

func makeSelfTests(ctx context.Context, d ota.Draft, record func(file string) ([]byte, error), warn func(string)) (map[string][]byte, error) {
	m, err := manifest.Parse(d.ModelTOML)
	if err != nil || wire.AgentArch(m.Name) != "" {
		return nil, err
	}
	tests := map[string][]byte{}
	for _, v := range m.Variants {
		if tests[v.File], err = record(filepath.Join(d.Dir, v.File)); err != nil {
			warn(fmt.Sprintf("variant %s goes without a self-test: %v", v.Name, err))
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return tests, nil
}
