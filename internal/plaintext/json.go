package plaintext

import (
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// NewJSONEncoder returns an encoder whose output is safe on a terminal. Package json escapes only the
// ASCII controls; this also escapes DEL, the C1 controls, and invisible characters such as those that reorder text.
func NewJSONEncoder(out io.Writer) *json.Encoder { return json.NewEncoder(jsonEscaper{out}) }

// jsonEscaper relies on json.Encoder writing each value in one call, so that no character is split.
type jsonEscaper struct{ out io.Writer }

func (e jsonEscaper) Write(data []byte) (int, error) {
	var escaped []byte
	copied := 0
	for at := 0; at < len(data); {
		if data[at] < unicode.MaxASCII {
			at++
			continue
		}
		r, size := utf8.DecodeRune(data[at:])
		if !unicode.IsGraphic(r) {
			escaped = append(escaped, data[copied:at]...)
			for _, unit := range utf16.AppendRune(nil, r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
			copied = at + size
		}
		at += size
	}
	if copied == 0 {
		return e.out.Write(data)
	}
	_, err := e.out.Write(append(escaped, data[copied:]...))
	if err != nil {
		return 0, err
	}
	return len(data), nil
}
