package fleet

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/durable"
)

const defaultBundleLifetime = 90 * 24 * time.Hour

// BundleOptions adjusts a bundle.
type BundleOptions struct {
	Push     PushOptions   // only what bears on signing and uploading counts
	Devices  []string      // by name; none means every device of the fleet
	Lifetime time.Duration // zero means 90 days
	File     string        // empty means NAME-VERSION.edged
	Written  func(done, total int64)
}

// Bundle signs and uploads a release as Push does. Instead of rolling it out, it writes one file for 'edged import', and returns its path.
func (c *Client) Bundle(ctx context.Context, path string, options BundleOptions) (file string, err error) {
	request := api.BundleRequest{LifetimeSeconds: int64(cmp.Or(options.Lifetime, defaultBundleLifetime) / time.Second)}
	if err := request.Check(); err != nil {
		return "", invalid{err}
	}
	if request.Devices, err = c.deviceIDs(ctx, options.Devices); err != nil {
		return "", err
	}
	unsigned, err := c.read(ctx, path, options.Push)
	if err != nil {
		return "", err
	}
	if request.Release, err = c.sign(ctx, unsigned, options.Push); err != nil {
		return "", err
	}
	var sealed api.BundleHeader
	if err := c.call(ctx, http.MethodPost, "/v1/bundles", request, &sealed); err != nil {
		return "", err
	}
	file = options.File
	if info, err := os.Stat(file); file == "" || err == nil && info.IsDir() {
		file = filepath.Join(file, request.Name+"-"+request.Version+".edged")
	} else if err == nil && !strings.EqualFold(filepath.Ext(file), ".edged") {
		return "", fmt.Errorf("%s exists and is not named as a bundle: choose a name that ends in .edged", file)
	}
	return file, durable.Write(file, 0o644, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 1<<20)
		return errors.Join(unsigned.WriteBundle(ctx, buffered, sealed.Header, options.Written), buffered.Flush())
	})
}

func (c *Client) deviceIDs(ctx context.Context, names []string) (ids []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	devices, err := c.Devices(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		i := slices.IndexFunc(devices, func(d Device) bool { return strings.EqualFold(d.Name, strings.Join(strings.Fields(name), " ")) })
		if i < 0 {
			return nil, fmt.Errorf("no device is named %.80q: 'edgectl devices' lists them", name)
		}
		ids = append(ids, devices[i].ID)
	}
	return ids, nil
}
