package fleet

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"os"
	"path/filepath"

	"edged/fleet/internal/api"
	"edged/ota"
	"edged/ota/signing"
	"edged/release/manifest"
	"edged/release/weights"
)

// Preview is what a push would do.
type Preview = api.Preview

// Preview is Push without signing, uploading or changing anything.
func (c *Client) Preview(ctx context.Context, path string, options PushOptions) (Preview, error) {
	if err := checkPlan(options); err != nil {
		return Preview{}, err
	}
	unsigned, err := c.read(ctx, path, options)
	if err != nil {
		return Preview{}, err
	}
	release, chunks, err := unsigned.Chunks(ctx)
	if err != nil {
		return Preview{}, err
	}
	request := requestFor(release, unsigned)
	request.Plan, request.AllAtOnce, request.Chunks = options.Plan, options.AllAtOnce, chunks
	return ask[Preview](ctx, c, http.MethodPost, "/v1/previews", request)
}

// requestFor finds the least disk and memory that any variant needs. One with no estimate needs its size.
// The draft has just been read, so what cannot be read again counts as nothing.
func requestFor(release ota.Release, unsigned signing.Draft) api.RolloutRequest {
	request := api.RolloutRequest{Model: release.Name, Version: release.Version, Digest: release.Digest}
	m, err := manifest.Parse(unsigned.ModelTOML)
	if err != nil {
		return request
	}
	request.DiskBytes, request.MemoryBytes = math.MaxInt64, math.MaxInt64
	for _, variant := range m.Variants {
		var size int64
		files, _ := weights.OfVariant(unsigned.Dir, variant)
		for _, file := range files {
			if info, err := os.Stat(filepath.Join(unsigned.Dir, file)); err == nil {
				size += info.Size()
			}
		}
		request.DiskBytes = min(request.DiskBytes, size)
		request.MemoryBytes = min(request.MemoryBytes, cmp.Or(unsigned.MemoryBytes[variant.Name], size))
	}
	return request
}
