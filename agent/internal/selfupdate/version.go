package selfupdate

import (
	"cmp"
	"strings"

	debian "pault.ag/go/debian/version"
)

// Compare orders versions as dpkg orders the packages made from them, where a hyphen
// marks a prerelease. A version that starts with no number, such as "dev", is the oldest.
// The result is -1, 0 or 1.
func Compare(a, b string) int {
	order := debian.Compare(debian.Version{Version: debianForm(a)}, debian.Version{Version: debianForm(b)})
	return cmp.Compare(order, 0)
}

func debianForm(version string) string {
	version = strings.TrimPrefix(version, "v")
	if strings.IndexAny(version, "0123456789") != 0 {
		version = "0~" + version
	}
	return strings.ReplaceAll(version, "-", "~")
}
