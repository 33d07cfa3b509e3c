package fallback

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"edged/release/space"
)

const (
	embeddingsPath = "/v1/embeddings"
	spaceHeader    = "Edged-Space"
	versionHeader  = "Edged-Version"
)

var errNoFingerprint = errors.New("its vectors cannot be compared with the device's own, which has not loaded the model")

// Local is what the device knows of the model that a request is for.
type Local struct {
	Name   string
	Loaded bool
	Space  *space.Fingerprint // nil unless it gives vectors
}

// askInSpace is remote.ask, but passes on no vectors that could not be mixed with the device's own.
// The remote can be updated at any time, so it is probed before each request.
func (c *Chain) askInSpace(request *http.Request, path, remoteURL string, local Local, deliver func(answer)) error {
	if local.Space == nil {
		if path == embeddingsPath {
			return errNoFingerprint
		}
		return c.remote.ask(request, func(a answer) error {
			if !local.Loaded && (a.header.Get(spaceHeader) != "" || bytes.Contains(a.body, []byte(`"embeddings":[`))) {
				return errNoFingerprint
			}
			deliver(a)
			return nil
		})
	}
	version, err := c.probe(request, remoteURL, local)
	if err != nil {
		return err
	}
	return c.remote.ask(request, func(a answer) error {
		if a.header.Get(versionHeader) != version {
			return errors.New("it was updated while its vectors were being compared with the device's own")
		}
		a.header.Set(spaceHeader, local.Space.Name)
		deliver(a)
		return nil
	})
}

// probe has the remote embed the fingerprint's texts, with the credentials and deadline of like. It returns the version that answered.
func (c *Chain) probe(like *http.Request, remoteURL string, local Local) (version string, _ error) {
	body, err := json.Marshal(map[string]any{"model": local.Name, "input": space.Texts()})
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(like.Context(), http.MethodPost, remoteURL+embeddingsPath, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header = like.Header.Clone()
	for _, name := range meaningful {
		request.Header.Del(name)
	}
	request.Header.Set("Content-Type", "application/json")
	var vectors [][]float32
	err = c.remote.ask(request, func(a answer) (err error) {
		version = a.header.Get(versionHeader)
		vectors, err = readVectors(a.body)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("its vectors could not be compared with the device's own at %s: %w", embeddingsPath, err)
	}
	if err := space.Compare(local.Space.Vectors, vectors); err != nil {
		return "", fmt.Errorf("its %s has another vector space than the device's (%w): serve the same model there", local.Name, err)
	}
	return version, nil
}

func readVectors(body []byte) ([][]float32, error) {
	type item struct {
		Index     int
		Embedding []float32
	}
	var list struct{ Data []item }
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	slices.SortStableFunc(list.Data, func(a, b item) int { return cmp.Compare(a.Index, b.Index) })
	var vectors [][]float32
	for _, entry := range list.Data {
		vectors = append(vectors, entry.Embedding)
	}
	return vectors, nil
}
