package api

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"

	"edged/agent/internal/serving"
)

// inflater undoes one Content-Encoding.
type inflater func(io.Reader) (io.ReadCloser, error)

// inflaterFor returns nil for a plain body.
func inflaterFor(r *http.Request) (inflater, error) {
	switch coding := r.Header.Get("Content-Encoding"); strings.ToLower(coding) {
	case "", "identity":
		return nil, nil
	case "gzip", "x-gzip":
		return func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }, nil
	case "deflate":
		return zlib.NewReader, nil
	default:
		return nil, refuse(http.StatusUnsupportedMediaType, "Content-Encoding %.40q is not supported: send the body uncompressed, or use gzip or deflate", coding)
	}
}

// inflate measures the body first, up to just past limit, and takes no memory unless admit accepts that size.
func (open inflater) inflate(packed []byte, limit int64, admit func(size int64) error) ([]byte, error) {
	size, err := open.copy(io.Discard, packed, limit+1)
	if err != nil {
		return nil, serving.BadInput("the body does not decompress (%w): check Content-Encoding", err)
	}
	if err := admit(size); err != nil {
		return nil, err
	}
	body := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = open.copy(body, packed, size)
	return body.Bytes(), err
}

func (open inflater) copy(to io.Writer, packed []byte, most int64) (int64, error) {
	from, err := open(bytes.NewReader(packed))
	if err != nil {
		return 0, err
	}
	defer from.Close()
	return io.Copy(to, io.LimitReader(from, most))
}
