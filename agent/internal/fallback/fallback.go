// Package fallback answers a request that the device's models could not: from
// a cache of earlier answers, or from a remote endpoint. Both are opt-in.
package fallback

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"edged/agent/internal/config"
)

const (
	// A request is kept in memory in case it is needed again. Past these limits it has no fallback.
	maxBodyBytes, maxHeldBytes = 16 << 20, 64 << 20
	transferTimeout            = 30 * time.Second

	repeatNewsAfter = time.Minute

	markHeader = "Edged-Fallback"
)

// Chain surrounds the routes that run a model.
type Chain struct {
	Settings func() config.Fallback
	// Generation changes whenever a release does, which outdates the cache.
	Generation func() uint64
	// Notify hears, in one word and in plain words, when a fallback comes into use or fails.
	Notify func(state, message string)

	held   atomic.Int64
	cache  cache
	remote remote
	told   sync.Map // when each state was last announced
}

// Wrap passes requests straight through unless a fallback is configured.
func (c *Chain) Wrap(local http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		settings := c.Settings()
		c.cache.resize(settings.CacheBytes)
		if settings.CacheBytes == 0 && settings.Remote == "" {
			local.ServeHTTP(w, r)
			return
		}
		began, generation := time.Now(), c.Generation()
		r = r.WithContext(r.Context()) // a copy, whose body may be replaced
		body, release, whole := c.keepBody(w, r)
		defer release()
		if !whole {
			local.ServeHTTP(w, r)
			return
		}
		seen := &recorder{ResponseWriter: w, answer: answer{header: http.Header{}}, room: settings.CacheBytes / entriesAtLeast}
		local.ServeHTTP(seen, r)
		switch {
		case seen.cacheable():
			c.cache.put(keyOf(generation, r, body), seen.answer)
		case !seen.failed():
		case settings.CacheBytes > 0 && c.fromCache(w, keyOf(c.Generation(), r, body)):
		case settings.Remote == "" || r.Context().Err() != nil:
			seen.send(w)
		default:
			if err := c.fromRemote(w, r, body, settings, began); err != nil {
				seen.explain(err)
				seen.send(w)
			}
		}
	})
}

// keepBody reads the body if the limits allow, and leaves it to be read again in any case.
func (c *Chain) keepBody(w http.ResponseWriter, r *http.Request) (body []byte, release func(), whole bool) {
	size := r.ContentLength
	if size < 0 {
		size = maxBodyBytes
	}
	if size > maxBodyBytes {
		return nil, func() {}, false
	}
	if c.held.Add(size) > maxHeldBytes {
		c.held.Add(-size)
		return nil, func() {}, false
	}
	conn, rest := http.NewResponseController(w), r.Body
	_ = conn.SetReadDeadline(time.Now().Add(transferTimeout)) // a closed connection fails the read too
	kept := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err := kept.ReadFrom(io.LimitReader(rest, size+1))
	_ = conn.SetReadDeadline(time.Time{})
	body, whole = kept.Bytes(), err == nil && int64(kept.Len()) <= size

	var again io.Reader = bytes.NewReader(body)
	if err != nil {
		again = io.MultiReader(again, failing{err})
	} else if !whole {
		again = io.MultiReader(again, rest)
	}
	r.Body = io.NopCloser(again)
	if whole && r.ContentLength < 0 {
		c.held.Add(int64(len(body)) - size)
		size = int64(len(body))
	}
	return body, func() { c.held.Add(-size) }, whole
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

func (c *Chain) fromCache(w http.ResponseWriter, k key) bool {
	a, ok := c.cache.get(k)
	if ok {
		c.tell("cache", "answering from the cache, since the model could not")
		w.Header().Set(markHeader, "cache")
		a.send(w)
	}
	return ok
}

func (c *Chain) tell(state, message string) {
	if last, ok := c.told.Load(state); !ok || time.Since(last.(time.Time)) >= repeatNewsAfter {
		c.told.Store(state, time.Now())
		c.Notify(state, message)
	}
}
