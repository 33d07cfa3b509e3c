// Package fallback answers a request that the device's models could not: from
// a cache of earlier answers, or from a remote endpoint. Both are opt-in.
package fallback

import (
	"net/http"
	"sync"
	"time"

	"edged/agent/internal/config"
)

const (
	maxBodyBytes    = 16 << 20 // a larger request has no fallback
	transferTimeout = 30 * time.Second

	repeatNewsAfter = time.Minute

	markHeader = "Edged-Fallback"
)

// Chain surrounds the routes that run a model.
type Chain struct {
	Settings func() config.Fallback
	// Generation changes whenever a release does, which outdates the cache.
	Generation func() uint64
	// Local describes the model that a request is for.
	Local func(*http.Request) Local
	// InSequence, if set, reports a request that depends on state on this device, so that nothing can answer in its place.
	InSequence func(*http.Request) bool
	// Notify hears, in one word and in plain words, when a fallback comes into use or fails.
	Notify func(state, message string)

	cache  cache
	remote remote
	told   sync.Map // when each state was last announced
}

// Handler answers a request whose body has arrived. It must keep no part of the body.
type Handler = func(w http.ResponseWriter, r *http.Request, body []byte)

// Wrap passes requests straight through unless a fallback is configured.
func (c *Chain) Wrap(local Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request, body []byte) {
		settings := c.Settings()
		c.cache.resize(settings.CacheBytes)
		if settings.CacheBytes == 0 && settings.Remote == "" || len(body) > maxBodyBytes {
			local(w, r, body)
			return
		}
		began, generation := time.Now(), c.Generation()
		seen := &recorder{ResponseWriter: w, answer: answer{header: http.Header{}}, room: settings.CacheBytes / entriesAtLeast}
		local(seen, r, body)
		switch {
		case c.InSequence != nil && c.InSequence(r):
			if seen.failed() {
				seen.send(w)
			}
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
	}
}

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
