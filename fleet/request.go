package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"

	"edged/fleet/internal/api"
	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/internal/protocol/jsonhttp"
	"edged/ota/signing"
)

const (
	requestPoll = 100 * time.Millisecond
	// closePatience bounds the wait to withdraw a request, which the controller drops by itself soon after.
	closePatience = 2 * time.Second
)

// errDeviceRefuses marks a device's own refusal, which asking again will not change.
var errDeviceRefuses = errors.New("refuses")

// deviceRequest is one request to one device.
type deviceRequest struct {
	device, kind string
	arguments    any
	// attachment, if set, is signed by signer.
	attachment *signing.Attachment
	signer     *signing.Signer
	// progress, if set, hears what is being done. total is zero unless that is a transfer.
	progress func(doing string, done, total int64)
}

func (r deviceRequest) report(doing string, done, total int64) {
	if r.progress != nil {
		r.progress(doing, done, total)
	}
}

// request has a device carry out a request, and decodes its result. However it ends, the request is withdrawn.
func (c *Client) request(ctx context.Context, r deviceRequest, result any) (err error) {
	wanted := api.NewRequest{Kind: r.kind}
	if r.arguments != nil {
		wanted.Arguments, err = json.Marshal(r.arguments)
		if err != nil {
			return err
		}
	}
	var opened api.Request
	if err := c.call(ctx, http.MethodPost, "/v1/devices/"+url.PathEscape(r.device)+"/requests", wanted, &opened); err != nil {
		return err
	}
	path := "/v1/requests/" + url.PathEscape(opened.ID)
	defer func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closePatience)
		defer cancel()
		_ = c.call(closing, http.MethodDelete, path, nil, nil)
	}()

	// Following the request keeps it alive, so that starts before a long upload does.
	var last protocol.Reply
	both, bothCtx := errgroup.WithContext(ctx)
	both.Go(func() error {
		signed := protocol.Request{ID: opened.ID, Device: opened.Device, Session: opened.Session, Kind: r.kind, Arguments: wanted.Arguments}
		return c.send(bothCtx, path, r, signed)
	})
	both.Go(func() (err error) {
		last, err = c.followRequest(bothCtx, path, r)
		return err
	})
	if err := both.Wait(); err != nil || result == nil {
		return err
	}
	if err := json.Unmarshal(last.Result, result); err != nil {
		return fmt.Errorf("the result from %s cannot be read: %w", r.device, err)
	}
	return nil
}

func (c *Client) send(ctx context.Context, path string, r deviceRequest, request protocol.Request) (err error) {
	var sending api.Sending
	if r.attachment != nil {
		put := func(ctx context.Context, contents [][]byte) error {
			return c.call(ctx, http.MethodPut, path+"/blobs", jsonhttp.Raw(api.Pack(contents)), nil)
		}
		if err := r.attachment.Upload(ctx, put, func(done, total int64) { r.report("uploading", done, total) }); err != nil {
			return err
		}
		sending.Attachment, err = r.signer.Attach(r.attachment, request)
		if err != nil {
			return err
		}
	}
	return c.call(ctx, http.MethodPost, path+"/send", sending, nil)
}

func (c *Client) followRequest(ctx context.Context, path string, r deviceRequest) (protocol.Reply, error) {
	for backoff.Sleep(ctx, requestPoll) {
		var now api.Request
		if err := c.call(ctx, http.MethodGet, path, nil, &now); err != nil {
			return now.Reply, err
		}
		switch now.State {
		case protocol.ReplyDone:
			return now.Reply, nil
		case protocol.ReplyRefused:
			return now.Reply, fmt.Errorf("%s %w: %s", r.device, errDeviceRefuses, now.Text)
		case api.RequestLost:
			return now.Reply, errors.New(now.Text)
		case protocol.ReplyWorking:
			r.report(now.Text, now.DoneBytes, now.TotalBytes)
		}
	}
	return protocol.Reply{}, ctx.Err()
}
