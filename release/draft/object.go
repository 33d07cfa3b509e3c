package draft

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"

	"edged/internal/plaintext"
)

const maxNoteBytes = 8 << 20

// readJSON leaves into as it is if there is no such file.
func readJSON(dir, name string, into any) error {
	path := filepath.Join(dir, name)
	data, err := plaintext.ReadFile(path, maxNoteBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := parseJSON(data, into); err != nil {
		return fmt.Errorf("%s cannot be read: %w: mend it or fetch it again, or move it away to draft without it", path, err)
	}
	return nil
}

func parseJSON(data []byte, into any) error {
	data = withoutInfinities(plaintext.UTF8(data))
	err := json.Unmarshal(data, into)
	var syntax *json.SyntaxError
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.As(err, &syntax):
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return fmt.Errorf("line %d is not valid JSON (%w)", line, err)
	case errors.As(err, &mismatch) && mismatch.Field == "":
		return fmt.Errorf("it holds a JSON %s in place of its settings", mismatch.Value)
	case errors.As(err, &mismatch):
		return fmt.Errorf("%s cannot be a JSON %s", mismatch.Field, mismatch.Value)
	}
	return err
}

// withoutInfinities quotes the NaN and Infinity that Python writes into JSON, so that only a key that needs a number fails on them.
func withoutInfinities(data []byte) []byte {
	if json.Valid(data) {
		return data
	}
	textOrInfinity := regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)
	return textOrInfinity.ReplaceAllFunc(data, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return fmt.Appendf(nil, "%q", token)
	})
}

// object is a JSON object of settings. Its getters note the first wrong value for
// err and remember what was asked for, so that no key can be passed over unseen.
type object struct {
	file    *noteFile
	members map[string]json.RawMessage
	asked   map[string]bool
}

type noteFile struct {
	path string
	err  error
}

// readObject returns an object that is not present if there is no such file.
func readObject(dir, name string) (*object, error) {
	o := &object{file: &noteFile{path: filepath.Join(dir, name)}, asked: map[string]bool{}}
	err := readJSON(dir, name, &o.members)
	return o, err
}

func (o *object) present() bool { return o.members != nil }

func (o *object) fileName() string { return filepath.Base(o.file.path) }

func (o *object) err() error { return o.file.err }

// has takes null for absent.
func (o *object) has(key string) bool {
	o.asked[key] = true
	value, ok := o.members[key]
	return ok && string(value) != "null"
}

// is reports whether key holds a value of into's type, and stores it if so.
func (o *object) is(key string, into any) bool {
	if !o.has(key) {
		return false
	}
	value := reflect.New(reflect.TypeOf(into).Elem()) // a failed attempt must leave nothing behind
	if json.Unmarshal(o.members[key], value.Interface()) != nil {
		return false
	}
	reflect.ValueOf(into).Elem().Set(value.Elem())
	return true
}

// get refuses a value of another type than into's. An absent key leaves into as it is.
func (o *object) get(key string, into any) bool {
	found := o.is(key, into)
	if !found && o.has(key) {
		o.refuse(key, "is %s, which is no value for that key: correct it", o.text(key))
	}
	return found
}

func (o *object) isNull(key string) bool { return string(o.members[key]) == "null" }

// flag takes null for false, as Python does.
func (o *object) flag(key string, into *bool) {
	if !o.get(key, into) && o.isNull(key) {
		*into = false
	}
}

// object returns the object under key, which shares this one's error.
func (o *object) object(key string) *object {
	nested := &object{file: o.file, asked: map[string]bool{}}
	o.get(key, &nested.members)
	return nested
}

// numbers takes a lone number as a list of one.
func (o *object) numbers(key string, into *[]float64) {
	var lone float64
	if o.is(key, &lone) {
		*into = []float64{lone}
		return
	}
	var list []*float64
	if o.is(key, &list) && slices.Contains(list, nil) { // which would pass for zero
		o.refuse(key, "is %s, which holds a null: correct it", o.text(key))
		return
	}
	o.get(key, into)
}

// unasked lists the keys that no getter has asked for.
func (o *object) unasked() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.members)), func(key string) bool { return o.asked[key] })
}

// text shows a value in a message.
func (o *object) text(key string) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, o.members[key]) // it has been parsed
	return fmt.Sprintf("%.80s", &compact)
}

func (o *object) refuse(key, format string, args ...any) {
	if o.file.err == nil {
		o.file.err = fmt.Errorf("%s: %.80s %s", o.file.path, key, fmt.Sprintf(format, args...))
	}
}

// cannotFollow refuses a key that may be right, but that model.toml has no words for.
func (o *object) cannotFollow(key, format string, args ...any) {
	o.refuse(key, "%s: move the file away, run edgectl new again, and in model.toml set "+
		"resize, size, filter, channels, pixel_max, mean and std as the model was trained", fmt.Sprintf(format, args...))
}
