// Package plaintext undoes what editors and shells do to text files.
package plaintext

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"edged/internal/human"
)

// UTF8 returns data without its byte order mark, converted if the mark says UTF-16.
// Other bytes are left as they are, so that a caller can refuse what is not UTF-8.
func UTF8(data []byte) []byte {
	// These decoders replace what is malformed, and never fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text
}

// Normalize is UTF8 with every kind of line ending turned into a line feed.
func Normalize(data []byte) []byte {
	data = bytes.ReplaceAll(UTF8(data), []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
}

// ReadFile returns the bytes of a file of at most limit bytes.
func ReadFile(path string, limit int) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %s: check that it is the right file", path, human.Bytes(limit))
	}
	return data, nil
}
