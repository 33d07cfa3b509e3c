package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"
)

// Metadata is what a model takes and returns. The tensors have no data, and -1 for an open size.
type Metadata struct {
	Name     string   `json:"name"`
	Versions []string `json:"versions"` // the one that serves
	Inputs   []Tensor `json:"inputs"`
	Outputs  []Tensor `json:"outputs"`
	Stateful bool     `json:"stateful,omitempty"` // it can be called through a Sequence
}

// modelPath is where the Open Inference Protocol keeps "name" or "name@version".
func modelPath(model string) string {
	name, version, pinned := strings.Cut(model, "@")
	if pinned {
		return "/v2/models/" + url.PathEscape(name) + "/versions/" + url.PathEscape(version)
	}
	return "/v2/models/" + url.PathEscape(name)
}

func (c *Client) get(ctx context.Context, path string) ([]byte, error) {
	_, answer, err := c.call(ctx, http.MethodGet, path, http.Header{}, nil)
	return answer, err
}

// Live returns nil if the daemon answers at all.
func (c *Client) Live(ctx context.Context) error {
	_, err := c.get(ctx, "/v2/health/live")
	return err
}

// Ready returns nil if the model can answer, or with no name if all can, and otherwise says why not.
func (c *Client) Ready(ctx context.Context, model string) error {
	path := "/v2/health"
	if model != "" {
		path = modelPath(model)
	}
	_, err := c.get(ctx, path+"/ready")
	return err
}

// Models names the models that the device serves. Status says more about each.
func (c *Client) Models(ctx context.Context) ([]string, error) {
	answer, err := c.get(ctx, "/v1/models")
	if err != nil {
		return nil, err
	}
	list, err := decode[struct{ Data []struct{ ID string } }](answer)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, m := range list.Data {
		names = append(names, m.ID)
	}
	return names, nil
}

// Metadata describes a model's tensors.
func (c *Client) Metadata(ctx context.Context, model string) (*Metadata, error) {
	answer, err := c.get(ctx, modelPath(model))
	if err != nil {
		return nil, err
	}
	return decode[Metadata](answer)
}

// Metrics returns the device's figures in Prometheus's text format.
func (c *Client) Metrics(ctx context.Context) (string, error) {
	answer, err := c.get(ctx, "/metrics")
	return string(answer), err
}
