package cli

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:@%-]+$`)

// ShellWord quotes a path or an address for a shell, if it needs that.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(Cell(text), "'", `'\''`) + "'"
}
