// Package format versions every JSON message and stored file by its first field, "v".
package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"edged/internal/durable"
)

// ErrNewer marks data from a later release, which must be left as it is.
var ErrNewer = errors.New("written by a newer release of edged; upgrade this one to read it")

// Check refuses any version but 1 to known.
func Check(version, known int) error {
	switch {
	case version > known:
		return fmt.Errorf("format %d was %w", version, ErrNewer)
	case version < 1:
		return errors.New("the format version is missing")
	}
	return nil
}

// Marshal encodes a struct as a JSON object that starts with its version.
func Marshal(version int, value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	fields, isObject := bytes.CutPrefix(body, []byte("{"))
	if !isObject {
		return nil, fmt.Errorf("%T is not encoded as an object", value)
	}
	out := fmt.Appendf(nil, `{"v":%d`, version)
	if len(fields) > 1 {
		out = append(out, ',')
	}
	return append(out, fields...), nil
}

// Unmarshal decodes what Marshal wrote. Unknown fields are ignored, so adding
// one needs no new version.
func Unmarshal(data []byte, known int, value any) error {
	if bytes.HasPrefix(data, []byte(`{"v":1,`)) { // the usual case, which one pass can read
		return json.Unmarshal(data, value)
	}
	var head struct {
		V int `json:"v"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	if err := Check(head.V, known); err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// Save durably replaces a file that only its owner may read.
func Save(path string, version int, value any) error {
	data, err := Marshal(version, value)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, append(data, '\n'), 0o600)
}

// Load reads what Save wrote.
func Load(path string, known int, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := Unmarshal(data, known, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
