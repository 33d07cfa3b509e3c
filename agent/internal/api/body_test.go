package api

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
)

// announce sends the head of a request, and none of its body.
func (s socket) announce(line string, size int) net.Conn {
	conn, err := net.Dial("unix", s.path)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: edged\r\nContent-Length: %d\r\n\r\n", line, size)
	return conn
}

func (s socket) awaitMetric(line string) {
	s.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		_, _, page := s.call("GET /metrics", "")
		if strings.Contains(page+"\n", line+"\n") {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("no %q in\n%s", line, page)
		}
	}
}

func zipped(t testing.TB, plain []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if _, err := w.Write(plain); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

// oversized are small requests that claim, or swell to, more than the limit. Each returns its status code.
func oversized(s socket) map[string]func() int {
	bomb := strings.Repeat(string(zipped(s.t, make([]byte, 1<<20))), 100)
	post := func(body string, headers ...string) func() int {
		return func() int { code, _, _ := s.call(inferSums, body, headers...); return code }
	}
	return map[string]func() int{
		"body": func() int {
			conn := s.announce(inferSums, 1<<40)
			defer conn.Close()
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err != nil {
				s.t.Fatal(err)
			}
			defer response.Body.Close()
			return response.StatusCode
		},
		"JSON tensor":   post(input("[1000000000, 2]", `"data": [1]`)),
		"binary tensor": post(input("[1000000000, 2]", `"parameters": {"binary_data_size": 8000000000}`)),
		"gzip":          post(bomb, "Content-Encoding", "gzip"),
	}
}

func TestWhatIsOversizedIsRefusedBeforeMemoryIsTaken(t *testing.T) {
	for name, ask := range oversized(serve(t)) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		code := ask()
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; code != http.StatusRequestEntityTooLarge || taken > 4<<20 {
			t.Errorf("%s: got %d after allocating %d bytes", name, code, taken)
		}
	}
}

func BenchmarkRefusal(b *testing.B) {
	for name, ask := range oversized(serve(b)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ask()
			}
		})
	}
}

func FuzzInflate(f *testing.F) {
	f.Add(zipped(f, []byte(exampleRequest)), "gzip")
	f.Add([]byte("x\x9c\x03\x00\x00\x00\x00\x01"), "Deflate")
	f.Fuzz(func(t *testing.T, packed []byte, coding string) {
		if open, _ := inflaterFor(&http.Request{Header: http.Header{"Content-Encoding": {coding}}}); open != nil {
			var admitted int64
			body, _ := open.inflate(packed, maxBodyBytes, func(size int64) error { admitted = size; return nil })
			if int64(len(body)) > min(admitted, maxBodyBytes+1) {
				t.Errorf("inflated to %d bytes, of which %d were admitted", len(body), admitted)
			}
		}
	})
}
