// Package problem names what can be wrong with a device. The daemon, its doctor and the
// controller each find some of the problems, and all take their meaning from the one Table.
package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/client"
	"edged/internal/human"
	"edged/internal/protocol"
)

// Problem is one thing wrong with a device. Its Code and Subject tell it from the others.
type Problem = client.Problem

var severities = []client.Severity{client.SeverityError, client.SeverityWarning, client.SeverityNote}

// Rank is a code's place in the Table. A code from a later release comes last.
func Rank(code string) int {
	i := slices.IndexFunc(Table, func(k Kind) bool { return k.Code == code })
	if i < 0 {
		return len(Table)
	}
	return i
}

// KindOf finds a code's row.
func KindOf(code string) (kind Kind, known bool) {
	i := Rank(code)
	if i == len(Table) {
		return Kind{}, false
	}
	return Table[i], true
}

// New makes a problem of a kind in the Table. Its text becomes one printable line of limited length.
func New(code, subject, format string, args ...any) Problem {
	kind, _ := KindOf(code)
	text := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; ")
	return Problem{
		Code:     code,
		Subject:  subject,
		Severity: kind.Severity,
		Title:    kind.Title,
		Text:     protocol.Line(text, protocol.MaxReasonLength),
		Remedy:   kind.Remedy,
	}
}

// Describe gives a problem's text, with its code and, if its start is known, its age.
func Describe(p Problem) string {
	if p.Since.IsZero() {
		return fmt.Sprintf("%s [%s]", p.Text, p.Code)
	}
	return fmt.Sprintf("%s [%s, for %s]", p.Text, p.Code, human.Age(time.Since(p.Since)))
}

// Same reports whether two problems are one, whatever their words.
func Same(a, b Problem) bool { return a.Code == b.Code && a.Subject == b.Subject }

// Index is the place of p in list, or -1.
func Index(list []Problem, p Problem) int {
	return slices.IndexFunc(list, func(other Problem) bool { return Same(p, other) })
}

// Sort puts the gravest first.
func Sort(list []Problem) {
	slices.SortStableFunc(list, func(a, b Problem) int {
		return cmp.Or(
			cmp.Compare(slices.Index(severities, a.Severity), slices.Index(severities, b.Severity)),
			cmp.Compare(Rank(a.Code), Rank(b.Code)),
			cmp.Compare(a.Code, b.Code),
			cmp.Compare(a.Subject, b.Subject))
	})
}

// Visible returns the problems that no other hides, the gravest first. It is never nil.
func Visible(list []Problem) []Problem {
	visible := append([]Problem{}, list...)
	for _, cause := range list {
		kind, _ := KindOf(cause.Code)
		visible = slices.DeleteFunc(visible, func(p Problem) bool {
			return slices.Contains(kind.Hides, p.Code) && (cause.Subject == "" || cause.Subject == p.Subject)
		})
	}
	Sort(visible)
	return visible
}

// WithoutNotes returns the problems that need someone's attention.
func WithoutNotes(list []Problem) []Problem {
	return slices.DeleteFunc(slices.Clone(list), func(p Problem) bool { return p.Severity == client.SeverityNote })
}

// Cut shortens a sorted list to at most limit problems, the last of which then counts those left out.
// Every kind keeps one problem before any keeps a second, so that a crowd of one kind does not bury another.
func Cut(list []Problem, limit int) []Problem {
	if len(list) <= limit {
		return list
	}
	var firsts, repeats []Problem
	for i, p := range list {
		if i > 0 && list[i-1].Code == p.Code {
			repeats = append(repeats, p)
		} else {
			firsts = append(firsts, p)
		}
	}
	kept := append(firsts, repeats...)[:limit-1]
	Sort(kept)
	more := New(More, "", "%d more problems are not listed", len(list)-len(kept))
	more.Since = list[0].Since
	return append(kept, more)
}
