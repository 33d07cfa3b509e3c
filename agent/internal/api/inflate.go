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

// inflate measures the body first, so that one that swells past the limit takes no memory.
func (open inflater) inflate(packed []byte) ([]byte, error) {
	size, err := open.copy(io.Discard, packed)
	if err != nil {
		return nil, serving.BadInput("the body does not decompress (%w): check Content-Encoding", err)
	}
	if size > maxBodyBytes {
		return nil, errBodyTooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = open.copy(body, packed)
	return body.Bytes(), err
}

func (open inflater) copy(to io.Writer, packed []byte) (int64, error) {
	from, err := open(bytes.NewReader(packed))
	if err != nil {
		return 0, err
	}
	defer from.Close()
	return io.Copy(to, io.LimitReader(from, maxBodyBytes+1))
}
