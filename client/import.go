package client

import (
	"context"
	"io"
	"net/http"
)

// Import installs the release in a file from 'edgectl bundle', and returns once it serves.
// It is for root, and for the user that runs edged.
func (c *Client) Import(ctx context.Context, bundle io.Reader) (*Update, error) {
	return c.importBundle(ctx, bundle, http.Header{})
}

// ImportAnyAnswers is Import for a release that is meant to answer very differently from the one that serves.
func (c *Client) ImportAnyAnswers(ctx context.Context, bundle io.Reader) (*Update, error) {
	return c.importBundle(ctx, bundle, http.Header{"Edged-Any-Answers": {"true"}})
}

func (c *Client) importBundle(ctx context.Context, bundle io.Reader, header http.Header) (*Update, error) {
	header.Set("Content-Type", "application/x-tar")
	response, err := c.open(ctx, http.MethodPost, "/v1/import", header, io.NopCloser(bundle))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return decode[Update](answer)
}
