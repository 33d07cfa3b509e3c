package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
)

// Pin holds a model on one variant, whatever the governor would choose, until the daemon
// stops. An empty variant ends the pin. It is for root and the daemon's own user.
func (c *Client) Pin(ctx context.Context, model, variant string) error {
	method := http.MethodDelete
	var body []byte
	if variant != "" {
		method = http.MethodPut
		body, _ = json.Marshal(map[string]string{"variant": variant}) // text always encodes
	}
	_, _, err := c.call(ctx, method, "/v1/models/"+url.PathEscape(model)+"/pin", http.Header{}, body)
	return err
}
