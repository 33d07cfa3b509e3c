// Package webhook posts the audit log to other systems, in order and at least once.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/backoff"
	"edged/internal/plaintext"
)

const (
	pollEvery   = time.Second
	postTimeout = 10 * time.Second
	pageSize    = 500
)

// Hook is one receiver.
type Hook struct {
	URL        string
	SecretFile string
	Secret     []byte   // signs each body, if set
	Actions    []string // patterns such as "rollout.*"
}

// Run delivers until ctx ends. A receiver that is down gets the backlog when it returns.
func (h Hook) Run(ctx context.Context, db *store.DB, log *slog.Logger) {
	if address, err := url.Parse(h.URL); err == nil {
		log = log.With("webhook", address.Host) // the rest of a webhook's URL is often its secret
	}
	retry := backoff.Delay{First: time.Second, Longest: 5 * time.Minute}
	for {
		wait := pollEvery
		if more, err := h.deliver(ctx, db, log); err != nil && ctx.Err() == nil {
			wait = retry.Next()
			log.Warn("cannot deliver a webhook; trying again", "error", err)
		} else if retry.Reset(); more {
			wait = 0
		}
		if !backoff.Sleep(ctx, wait) {
			return
		}
	}
}

func (h Hook) deliver(ctx context.Context, db *store.DB, log *slog.Logger) (more bool, err error) {
	entries, err := db.Undelivered(ctx, h.URL, pageSize)
	if err != nil {
		return false, err
	}
	for i, entry := range entries {
		wanted := slices.ContainsFunc(h.Actions, func(pattern string) bool {
			matched, _ := path.Match(pattern, entry.Action) // the patterns were checked when they were read
			return matched
		})
		if wanted {
			status, err := h.post(ctx, entry)
			if err != nil {
				return false, err
			} else if status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
				return false, fmt.Errorf("the receiver answered %d", status)
			} else if status >= 300 {
				log.Warn("a webhook's receiver refused an entry, which is not sent again", "entry", entry.ID, "status", status)
			}
		}
		if wanted || i == len(entries)-1 {
			if err := db.Delivered(ctx, h.URL, entry.ID); err != nil {
				return false, err
			}
		}
	}
	return len(entries) == pageSize, nil
}

var client = http.Client{Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (h Hook) post(ctx context.Context, entry api.Entry) (status int, err error) {
	var encoded bytes.Buffer
	err = plaintext.NewJSONEncoder(&encoded).Encode(struct {
		api.Entry
		Text string `json:"text"`
	}{entry, chatText(entry)})
	if err != nil {
		return 0, err
	}
	body := bytes.TrimSpace(encoded.Bytes())
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Content-Type", "application/json")
	if len(h.Secret) > 0 {
		mac := hmac.New(sha256.New, h.Secret)
		mac.Write(body)
		req.Header.Set("Edged-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}
	resp, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return 0, failed.Err
	} else if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}
