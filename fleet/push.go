package fleet

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/folder"
	"edged/internal/manifest"
	"edged/ota"
)

// Rollout is the progress of one release through the fleet.
type Rollout = api.Rollout

// PushOptions adjusts a push.
type PushOptions struct {
	AllAtOnce   bool          // skip the canary
	Wait        bool          // return only once the devices serve the release, or one refuses it
	SkipOffline bool          // do not wait for offline devices
	Timeout     time.Duration // bounds the wait, if set
	Passphrase  string

	Check    func(file string) error // vets each variant's file before anything is signed
	Uploaded func(done, total int64) // follows the upload, in bytes
	Progress func(Rollout)           // sees the rollout when it starts, and each change while waiting
}

// Push signs a release folder or a bare model file, uploads it and rolls it out.
// Once the rollout has started it is returned, even with an error.
func (c *Client) Push(ctx context.Context, path string, options PushOptions) (Rollout, error) {
	modelTOML, dir, err := readRelease(path)
	if err != nil {
		return Rollout{}, err
	}
	if err := checkVariants(modelTOML, dir, options.Check); err != nil {
		return Rollout{}, fmt.Errorf("nothing was signed: %w", err)
	}
	signer, err := ota.OpenSigner(c.folder.Path(folder.Operator), options.Passphrase)
	if err != nil {
		return Rollout{}, err
	}
	release, err := signer.Publish(ctx, destination{c}, modelTOML, dir, options.Uploaded)
	if err != nil {
		return Rollout{}, err
	}
	request := api.RolloutRequest{Model: release.Name, Version: release.Version, Digest: release.Digest, AllAtOnce: options.AllAtOnce}
	var rollout Rollout
	if err := c.call(ctx, http.MethodPost, "/v1/rollouts", request, &rollout); err != nil {
		return Rollout{}, err
	}
	if options.Progress != nil {
		options.Progress(rollout)
	}
	if !options.Wait {
		return rollout, nil
	}
	return c.wait(ctx, rollout, options)
}

// readRelease takes a release's folder, its model.toml, or a bare model file.
func readRelease(path string) (modelTOML []byte, dir string, err error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("%w: push takes a folder with a %s, or a model file", err, manifest.FileName)
	case info.IsDir():
		dir = path
	case strings.EqualFold(filepath.Base(path), manifest.FileName):
		dir = filepath.Dir(path)
	case !info.Mode().IsRegular():
		return nil, "", fmt.Errorf("%s is not an ordinary file: save the model to one first", path)
	default:
		version, err := contentVersion(path)
		if err != nil {
			return nil, "", err
		}
		modelTOML, err = manifest.ForFile(path, version)
		return modelTOML, filepath.Dir(path), err
	}
	if _, err := manifest.Load(dir); err != nil {
		return nil, "", err
	}
	modelTOML, err = os.ReadFile(filepath.Join(dir, manifest.FileName))
	return modelTOML, dir, err
}

func contentVersion(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%.6x", hash.Sum(nil)), err
}

func checkVariants(modelTOML []byte, dir string, check func(string) error) error {
	m, err := manifest.Parse(modelTOML)
	if err != nil || check == nil {
		return err
	}
	for _, variant := range m.Variants {
		if err := check(filepath.Join(dir, variant.File)); err != nil {
			return fmt.Errorf("variant %s: %w", variant.Name, err)
		}
	}
	return nil
}

// destination is the controller's repository, over HTTPS.
type destination struct{ *Client }

func (d destination) Targets(ctx context.Context) ([]byte, error) {
	var signed api.Signed
	err := d.call(ctx, http.MethodGet, "/v1/releases", nil, &signed)
	return signed.Targets, err
}

func (d destination) Missing(ctx context.Context, hashes []string) ([]string, error) {
	var missing api.Hashes
	err := d.call(ctx, http.MethodPost, "/v1/blobs/missing", api.Hashes{Hashes: hashes}, &missing)
	return missing.Hashes, err
}

func (d destination) Put(ctx context.Context, contents [][]byte) error {
	return d.call(ctx, http.MethodPost, "/v1/blobs", api.Blobs{Contents: contents}, nil)
}

func (d destination) Publish(ctx context.Context, targets, index []byte) error {
	return d.call(ctx, http.MethodPost, "/v1/releases", api.Signed{Targets: targets, Index: index}, nil)
}
