// Package selector picks devices by their labels and hardware, as in "site=north,board=*jetson*,memory>=4GiB".
package selector

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"edged/internal/human"
)

// Limits on selectors and labels.
const (
	maxBytes       = 2000
	MaxLabels      = 32
	maxValueLength = 100
)

// Facts are the keys that a device's report fills in, and that no label may take.
var Facts = []string{"name", "id", "board", "gpu", "arch", "edged", "memory"}

var (
	validKey  = regexp.MustCompile(`^[a-z0-9][a-z0-9._/-]{0,62}$`)
	termShape = regexp.MustCompile(`(?s)^([^!=<>]*)(!=|>=|<=|==|=|>|<)(.*)$`)
	quantity  = regexp.MustCompile(`^(-?)([0-9]+(?:\.[0-9]+)?) ?([kmgt]i?b?)?$`)
)

// Selector matches the devices for which all its terms hold. The zero value matches every device.
type Selector struct{ terms []term }

type term struct {
	key, operator, value string
	choices              [][]string // each split at its stars
	number               float64
}

// Parse ignores letter case and spaces around the parts.
func Parse(text string) (s Selector, err error) {
	if len(text) > maxBytes {
		return s, fmt.Errorf("a selector is limited to %d bytes: give the devices a label, and select that", maxBytes)
	}
	for part := range strings.SplitSeq(strings.ToLower(text), ",") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		t, err := parseTerm(part)
		if err != nil {
			return Selector{}, err
		}
		s.terms = append(s.terms, t)
	}
	if len(s.terms) == 0 && strings.Contains(text, ",") {
		return s, fmt.Errorf("%.80q has no condition: write KEY=VALUE", text)
	}
	slices.SortFunc(s.terms, func(a, b term) int { return strings.Compare(a.String(), b.String()) })
	return s, nil
}

func parseTerm(text string) (t term, err error) {
	parts := termShape.FindStringSubmatch(text)
	if parts == nil || !validKey.MatchString(strings.TrimSpace(parts[1])) {
		return t, fmt.Errorf("%.80q is not a condition: write KEY=VALUE, KEY!=VALUE, KEY>NUMBER or KEY<=NUMBER, where KEY is a label or one of %s", text, strings.Join(Facts, ", "))
	}
	t = term{key: strings.TrimSpace(parts[1]), operator: strings.Replace(parts[2], "==", "=", 1), value: strings.TrimSpace(parts[3])}
	if t.isBound() {
		var ok bool
		if t.number, ok = parseQuantity(t.value); !ok {
			return t, fmt.Errorf("%.80q needs a number, such as 3 or 4GiB", text)
		}
	}
	for choice := range strings.SplitSeq(t.value, "|") {
		t.choices = append(t.choices, strings.Split(strings.TrimSpace(choice), "*"))
	}
	return t, nil
}

func parseQuantity(text string) (float64, bool) {
	parts := quantity.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	sign, number, unit := parts[1], parts[2], parts[3]
	if unit == "" {
		n, err := strconv.ParseFloat(sign+number, 64)
		return n, err == nil
	}
	size, err := human.ParseBytes(number + unit)
	if sign == "-" {
		size = -size
	}
	return float64(size), err == nil
}

func (t term) isBound() bool { return strings.ContainsAny(t.operator, "<>") }

func (t term) String() string {
	if t.operator == "=" && strings.HasPrefix(t.value, "=") {
		return t.key + "==" + t.value
	}
	return t.key + t.operator + t.value
}

// String is the same for selectors that differ only in order, case and spacing.
func (s Selector) String() string {
	var parts []string
	for _, t := range s.terms {
		parts = append(parts, t.String())
	}
	return strings.Join(parts, ",")
}

// Keys lists the labels and Facts that the selector asks about.
func (s Selector) Keys() (keys []string) {
	for _, t := range s.terms {
		keys = append(keys, t.key)
	}
	return keys
}

// Matches asks fact for a device's labels and Facts. One that is absent is empty.
func (s Selector) Matches(fact func(key string) string) bool {
	for _, t := range s.terms {
		if !t.holds(strings.ToLower(fact(t.key))) {
			return false
		}
	}
	return true
}

func (t term) holds(value string) bool {
	if t.isBound() {
		n, ok := parseQuantity(value)
		if n == t.number {
			return ok && strings.HasSuffix(t.operator, "=")
		}
		return ok && (n > t.number) == strings.HasPrefix(t.operator, ">")
	}
	found := slices.ContainsFunc(t.choices, func(pieces []string) bool { return (value != "" || len(pieces) == 1) && glob(pieces, value) })
	return found == (t.operator == "=")
}

func glob(pieces []string, value string) bool {
	value, ok := strings.CutPrefix(value, pieces[0])
	if len(pieces) == 1 {
		return ok && value == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if ok {
			_, value, ok = strings.Cut(value, piece)
		}
	}
	return ok && strings.HasSuffix(value, pieces[len(pieces)-1])
}

// CleanLabel returns a label as it is stored. An empty value stands for its removal.
func CleanLabel(key, value string) (string, string, error) {
	key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
	switch {
	case !validKey.MatchString(key):
		return "", "", fmt.Errorf("%.80q cannot name a label: use up to 63 letters, digits and . _ / -", key)
	case slices.Contains(Facts, key):
		return "", "", fmt.Errorf("devices report their own %s: choose another name for the label", key)
	case utf8.RuneCountInString(value) > maxValueLength || !utf8.ValidString(value) || strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return "", "", fmt.Errorf("the value of %s must be one line of up to %d characters", key, maxValueLength)
	case strings.ContainsAny(value, ",|*"):
		return "", "", fmt.Errorf("the value of %s cannot have , | or *, which selectors use: give each value a label of its own", key)
	}
	return key, value, nil
}
