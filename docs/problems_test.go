package docs

import (
	"os"
	"strings"
	"testing"

	"edged/internal/protocol/problem"
)

func TestEveryProblemIsListedUnderItsSeverity(t *testing.T) {
	page := read(t, os.DirFS("."), "reference/problems.md")
	for _, kind := range problem.Table {
		_, section, _ := strings.Cut(strings.ToLower(page), "\n## "+string(kind.Severity)+"s\n")
		section, _, _ = strings.Cut(section, "\n## ")
		if !strings.Contains(section, "`"+kind.Code+"`") {
			t.Errorf("docs/reference/problems.md lacks the %s %s", kind.Severity, kind.Code)
		}
	}
}
