package fallback

import (
	"container/list"
	"crypto/sha256"
	"fmt"
	"net/http"
	"sync"
)

const (
	entriesAtLeast = 4   // no answer may take more than its share of the cache
	entryOverhead  = 768 // bytes of headers and bookkeeping
)

// meaningful are the headers of a request that can change its answer.
var meaningful = []string{"Content-Type", "Content-Encoding", "Accept", "Inference-Header-Content-Length", "Edged-Lowest-Variant"}

type key [sha256.Size]byte

func keyOf(generation uint64, r *http.Request, body []byte) key {
	hash := sha256.New()
	fmt.Fprintf(hash, "%d %q", generation, r.URL.RequestURI())
	for _, name := range meaningful {
		fmt.Fprintf(hash, "%q", r.Header.Values(name))
	}
	hash.Write(body)
	return key(hash.Sum(nil))
}

// cache keeps the latest answers in memory, and drops the one least recently used.
type cache struct {
	mu             sync.Mutex
	capacity, size int
	entries        map[key]*list.Element
	order          list.List // of entry, newest first
}

type entry struct {
	key
	answer
}

func (e entry) size() int { return cap(e.body) + entryOverhead }

func (c *cache) resize(capacity int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.capacity = capacity
	c.trim()
}

func (c *cache) trim() {
	for c.size > c.capacity {
		c.remove(c.order.Back())
	}
}

func (c *cache) remove(element *list.Element) {
	e := c.order.Remove(element).(entry)
	c.size -= e.size()
	delete(c.entries, e.key)
}

func (c *cache) put(k key, a answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[key]*list.Element{}
	}
	if old := c.entries[k]; old != nil {
		c.remove(old)
	}
	e := entry{k, a}
	c.entries[k], c.size = c.order.PushFront(e), c.size+e.size()
	c.trim()
}

func (c *cache) get(k key) (answer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[k]
	if element == nil {
		return answer{}, false
	}
	c.order.MoveToFront(element)
	return element.Value.(entry).answer, true
}
