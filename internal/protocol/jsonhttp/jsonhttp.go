// Package jsonhttp calls the controller's HTTPS routes, for devices and operators alike.
package jsonhttp

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	dialTimeout    = 5 * time.Second
	requestTimeout = 5 * time.Minute
	maxAnswerBytes = 256 << 20
	// Patience is how long callers wait for a controller that is starting.
	Patience = 6 * time.Second
)

// Refusal is the body of every answer but a success.
type Refusal struct {
	Message string `json:"error"`
	Status  int    `json:"-"`
}

func (r *Refusal) Error() string { return r.Message }

// Client calls one address.
type Client struct {
	address, bearer string
	http            *http.Client
}

// New returns a client that uses no proxy, since the controller's MQTT port must be reachable directly too.
func New(address string, config *tls.Config, bearer string) *Client {
	transport := &http.Transport{
		DialContext:     (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig: config, TLSHandshakeTimeout: 3 * dialTimeout, IdleConnTimeout: time.Second,
	}
	return &Client{address, bearer, &http.Client{Transport: transport, Timeout: requestTimeout}}
}

// Raw is a request that is sent as it is.
type Raw []byte

// Call sends request, if not nil, and decodes the answer into response, if not nil.
func (c *Client) Call(ctx context.Context, method, path string, request, response any) error {
	body, kind := new(bytes.Buffer), "application/json"
	if raw, ok := request.(Raw); ok {
		body, kind = bytes.NewBuffer(raw), "application/octet-stream"
	} else if request != nil {
		if err := json.NewEncoder(body).Encode(request); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, "https://"+c.address+path, body)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", kind)
	if c.bearer != "" {
		req.Header.Set("Authorization", "Bearer "+c.bearer)
	}
	resp, err := c.http.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer := json.NewDecoder(io.LimitReader(resp.Body, maxAnswerBytes))
	if resp.StatusCode != http.StatusOK {
		refusal := Refusal{Status: resp.StatusCode}
		if answer.Decode(&refusal) != nil || refusal.Message == "" {
			refusal.Message = fmt.Sprintf("the controller answered %s: it may be older than this program", resp.Status)
		}
		return &refusal
	}
	if response == nil {
		response = &struct{}{}
	}
	return answer.Decode(response)
}

// Unreachable reports whether err arose before anything was sent, so that a retry is safe.
func Unreachable(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}
