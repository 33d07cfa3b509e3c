package manifest

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"edged/internal/tomlfile"
)

const (
	maxNameBytes = 64
	maxPathBytes = 200
)

var (
	validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	notInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
)

// CheckName accepts a name or version that is safe as it stands in a path, an
// MQTT topic, a URL and an HTTP header.
func CheckName(name string) error {
	if len(name) > maxNameBytes || !validName.MatchString(name) {
		return fmt.Errorf("%.80q is not allowed: use 1 to %d ASCII letters, digits, dots, hyphens and underscores, starting with a letter or digit",
			name, maxNameBytes)
	}
	return nil
}

// NameOfFile makes a valid name from a file's, or returns "" if nothing is left.
func NameOfFile(file string) string {
	stem := strings.TrimSuffix(path.Base(file), path.Ext(file))
	name := strings.Trim(notInName.ReplaceAllString(stem, "-"), "._-")
	return name[:min(len(name), maxNameBytes)]
}

func readName(t *tomlfile.Table, key, fallback, example string) string {
	name := t.String(key, fallback)
	if name == "" {
		t.Refuse(key, "is missing: add a line such as %s = %q", key, example)
	} else if err := CheckName(name); err != nil {
		t.Refuse(key, "%w", err)
	}
	return name
}

func readPath(t *tomlfile.Table, key string) string {
	written := t.String(key, "")
	file := path.Clean(strings.ReplaceAll(written, `\`, "/"))
	switch {
	case written == "":
		t.Refuse(key, "is missing: name a file beside %s", FileName)
	case !filepath.IsLocal(file):
		t.Refuse(key, "%.80q is outside the release's folder: copy the file in, and name it relative to %s", written, FileName)
	case file == "." || strings.EqualFold(file, FileName):
		t.Refuse(key, "cannot be %q: name another file of the release", written)
	case len(file) > maxPathBytes || strings.ContainsFunc(file, unicode.IsControl):
		t.Refuse(key, "%.80q is not allowed: use at most %d bytes and no control characters", written, maxPathBytes)
	}
	return file
}
