package grammar

import (
	"context"
	"fmt"
	"strings"
	"sync"
)

// formatLength is the lengths that a format allows, beside its pattern.
func formatLength(name string) counts {
	switch name {
	case "hostname":
		return counts{0, 253}
	case "email":
		return counts{0, 254}
	}
	return anyCount
}

// builtFormats holds an automaton for each format that has been asked for.
var builtFormats sync.Map

// format is the strings of a format, or nil if edged cannot enforce it.
func format(name string) *automaton {
	if known, ok := builtFormats.Load(name); ok {
		return known.(*automaton)
	}
	source := formatPattern(name)
	if source == "" {
		return nil
	}
	c := newCompiler(context.Background(), New())
	p := &patternParser{expressions: newExpressions(c), rest: source}
	built := p.automaton(p.whole()(p.make(atEnd, 0)))
	builtFormats.Store(name, built)
	return built
}

// describesOnly reports whether every string is of that format, which says how it will be used.
func describesOnly(format string) bool {
	switch format {
	case "", "password", "binary", "path", "file-path", "directory-path", "textarea":
		return true
	}
	return false
}

// definedBySpecification reports the formats of JSON Schema that formatPattern lacks.
func definedBySpecification(format string) bool {
	return format == "regex" || format == "idn-email" || format == "idn-hostname"
}

const (
	hexPattern   = `[0-9a-fA-F]`
	octetPattern = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	ipv4Pattern  = octetPattern + `(\.` + octetPattern + `){3}`
	labelPattern = `[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?`

	leapYearPattern = `(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)`
	datePattern     = `(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|` + leapYearPattern + `-02-29)`

	// RFC 3339, appendix A.
	clockPattern    = `T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)`
	durationPattern = `P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)(` + clockPattern + `)?|` + clockPattern + `|\d+W)`

	pointerPattern = `(/([^/~]|~[01])*)*`
	percentPattern = `%` + hexPattern + `{2}`
)

// formatPattern matches a format's strings from end to end.
func formatPattern(name string) string {
	switch name {
	case "date":
		return datePattern
	case "time":
		return timePattern()
	case "date-time":
		return datePattern + "[Tt]" + timePattern()
	case "duration":
		return durationPattern
	case "email":
		return emailPattern()
	case "hostname":
		return labelPattern + `(\.` + labelPattern + `)*`
	case "ipv4":
		return ipv4Pattern
	case "ipv6":
		return ipv6Pattern()
	case "ipvanyaddress": // pydantic's, as are the next two
		return `(` + ipv4Pattern + `|` + ipv6Pattern() + `)`
	case "base64":
		return base64Pattern(`[A-Za-z0-9+/]`)
	case "base64url":
		return base64Pattern(`[A-Za-z0-9_-]`)
	case "uuid":
		return fmt.Sprintf(`%[1]s{8}(-%[1]s{4}){3}-%[1]s{12}`, hexPattern)
	case "uuid1", "uuid3", "uuid4", "uuid5", "uuid6", "uuid7", "uuid8": // pydantic's
		return fmt.Sprintf(`%[1]s{8}-%[1]s{4}-%[2]s%[1]s{3}-[89abAB]%[1]s{3}-%[1]s{12}`, hexPattern, name[len("uuid"):])
	case "uri", "uri-reference":
		return uriPattern("", "", name != "uri")
	case "iri", "iri-reference":
		return uriPattern(internationalCharacters(), `\uE000-\uF8FF\u{F0000}-\u{FFFFD}\u{100000}-\u{10FFFD}`, name != "iri")
	case "json-pointer":
		return pointerPattern
	case "relative-json-pointer":
		return `(0|[1-9]\d*)(#|` + pointerPattern + `)`
	}
	return ""
}

// base64Pattern is RFC 4648's, with its padding.
func base64Pattern(digit string) string {
	return fmt.Sprintf(`(%[1]s{4})*(%[1]s{2}==|%[1]s{3}=)?`, digit)
}

// timePattern is RFC 3339's full-time. A leap second can only end a day in UTC, so its time decides its offset.
func timePattern() string {
	const day = 24 * 60
	const minute = `([01]\d|2[0-3]):[0-5]\d`
	clock := func(minutes int) string { return fmt.Sprintf("%02d:%02d", minutes/60, minutes%60) }
	options := []string{minute + `:[0-5]\d(\.\d+)?([Zz]|[+-]` + minute + `)`, `23:59:60(\.\d+)?[Zz]`}
	for local := range day {
		options = append(options, fmt.Sprintf(`%s:60(\.\d+)?(\+%s|-%s)`, clock(local), clock((local+1)%day), clock(day-1-local)))
	}
	return "(" + strings.Join(options, "|") + ")"
}

// ipv6Pattern is RFC 3986's IPv6address.
func ipv6Pattern() string {
	const group = hexPattern + `{1,4}`
	const lastTwo = `(` + group + `:` + group + `|` + ipv4Pattern + `)`
	options := []string{`(` + group + `:){6}` + lastTwo}
	for after := range 8 { // groups after the double colon
		var head, tail string
		if after < 7 {
			head = fmt.Sprintf(`((%s:){0,%d}%s)?`, group, 6-after, group)
		}
		if after == 1 {
			tail = group
		} else if after > 1 {
			tail = fmt.Sprintf(`(%s:){%d}%s`, group, after-2, lastTwo)
		}
		options = append(options, head+"::"+tail)
	}
	return "(" + strings.Join(options, "|") + ")"
}

// emailPattern is RFC 5321's Mailbox.
func emailPattern() string {
	const atom = "[a-zA-Z0-9!#$%&'*+/=?^_`{|}~-]+"
	const quoted = `"([ !#-\[\]-~]|\\[ -~]){0,62}"`
	const dotted = `(?=[^@]{1,64}@)` + atom + `(\.` + atom + `)*`
	return `(` + dotted + `|` + quoted + `)@(` + formatPattern("hostname") + `|\[(` + ipv4Pattern + `|IPv6:` + ipv6Pattern() + `)\])`
}

// internationalCharacters are RFC 3987's ucschar, as the inside of a class.
func internationalCharacters() string {
	ranges := `\u00A0-\uD7FF\uF900-\uFDCF\uFDF0-\uFFEF\u{E1000}-\u{EFFFD}`
	for plane := 1; plane <= 13; plane++ {
		ranges += fmt.Sprintf(`\u{%[1]X0000}-\u{%[1]XFFFD}`, plane)
	}
	return ranges
}

// uriPattern is RFC 3986's URI or URI-reference, with more characters allowed throughout and in the query.
func uriPattern(throughout, inQuery string, mayBeRelative bool) string {
	const plain = `\w\-.~!$&'()*+,;=`
	with := func(more string) string { return `([` + plain + throughout + more + `]|` + percentPattern + `)` }
	host := `(\[(` + ipv6Pattern() + `|[vV]` + hexPattern + `+\.[` + plain + `:]+)\]|` + with("") + `*)`
	segments := `(/` + with(":@") + `*)*`
	withAuthority := `//(` + with(":") + `*@)?` + host + `(:\d*)?` + segments
	fromRoot := `/(` + with(":@") + `+` + segments + `)?`
	scheme := `[a-zA-Z][a-zA-Z0-9+.-]*:`
	start := scheme + `(` + withAuthority + `|` + fromRoot + `|` + with(":@") + `+` + segments + `)?`
	if mayBeRelative {
		start += `|(` + withAuthority + `|` + fromRoot + `|` + with("@") + `+` + segments + `)?`
	}
	return `(` + start + `)(\?` + with(":@/?"+inQuery) + `*)?(#` + with(":@/?") + `*)?`
}
