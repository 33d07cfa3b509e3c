package client

import (
	"context"
	"io"
	"net/http"
)

// Import installs the release in a file from 'edgectl bundle', and returns once it serves.
// It is for root, and for the user that runs edged.
func (c *Client) Import(ctx context.Context, bundle io.Reader) (*Update, error) {
	response, err := c.open(ctx, http.MethodPost, "/v1/import", http.Header{"Content-Type": {"application/x-tar"}}, io.NopCloser(bundle))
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
