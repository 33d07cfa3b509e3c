package fallback

import (
	"io"
	"net/http"
	"sync"
)

// loan lends a request's body to a transport, which may go on reading after it has answered.
// By then the memory may hold another caller's request, or be unmapped.
type loan struct {
	mu   sync.Mutex
	body []byte
}

func (l *loan) attach(request *http.Request) {
	if len(l.body) == 0 {
		return
	}
	size := int64(len(l.body))
	request.ContentLength = size
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(l, 0, size)), nil }
	request.Body, _ = request.GetBody() // it never fails
}

func (l *loan) ReadAt(into []byte, offset int64) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.body == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	return copy(into, l.body[offset:]), nil
}

func (l *loan) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.body = nil
}
