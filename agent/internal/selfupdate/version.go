package selfupdate

import (
	"cmp"
	"strings"
)

const digits = "0123456789"

// Compare orders versions as dpkg orders the packages made from them, where a hyphen
// marks a prerelease. A version that starts with no number, such as "dev", is the oldest.
func Compare(a, b string) int {
	a, b = debianForm(a), debianForm(b)
	for a != "" || b != "" {
		var textA, textB, numberA, numberB string
		textA, numberA, a = nextPart(a)
		textB, numberB, b = nextPart(b)
		if order := cmp.Or(compareText(textA, textB), cmp.Compare(len(numberA), len(numberB)), cmp.Compare(numberA, numberB)); order != 0 {
			return order
		}
	}
	return 0
}

func debianForm(version string) string {
	version = strings.TrimPrefix(version, "v")
	if strings.IndexAny(version, digits) != 0 {
		version = "0~" + version
	}
	return strings.ReplaceAll(version, "-", "~")
}

// nextPart splits off some text, and the number after it without leading zeros.
func nextPart(version string) (text, number, rest string) {
	start := strings.IndexAny(version, digits)
	if start < 0 {
		return version, "", ""
	}
	rest = strings.TrimLeft(version[start:], digits)
	return version[:start], strings.TrimLeft(version[start:len(version)-len(rest)], "0"), rest
}

// compareText puts a tilde first, then the end of the text, then letters, then all else.
func compareText(a, b string) int {
	rank := func(text string, i int) int {
		switch {
		case i >= len(text):
			return 0
		case text[i] == '~':
			return -1
		case 'a' <= text[i]|0x20 && text[i]|0x20 <= 'z':
			return int(text[i])
		}
		return int(text[i]) + 256
	}
	for i := range max(len(a), len(b)) {
		if order := cmp.Compare(rank(a, i), rank(b, i)); order != 0 {
			return order
		}
	}
	return 0
}
