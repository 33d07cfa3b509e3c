package dataset

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Unknown is the class of a label that the model has none for.
const Unknown = -1

// Match says how a name found its class.
type Match string

// The ways in which a name is matched.
const (
	Exact   Match = "exact"
	Respelt Match = "respelt" // but for letter case, spaces, hyphens or underscores, or as one of several names that a class has
	Number  Match = "number"  // it is the class's index
	Mapped  Match = "mapped"  // as the operator asked
	LeftOut Match = "left out"
	NoMatch Match = "unknown"
)

// Name is one that the labels use.
type Name struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	Match Match  `json:"match"`
	Class int    `json:"-"`
	// As is the model's name for it, if it has one.
	As string `json:"as,omitempty"`
}

// Classes finds a model's class by what people call it.
type Classes struct {
	names  []string // nil if the release has none
	exact  map[string]int
	byKey  map[string]int
	mapped map[string]int // by the key of a label's name
	asked  map[string]string
}

// synset is the identifier before each name in ImageNet's lists, after which its folders are named.
var synset = regexp.MustCompile(`^(n\d{8})\s+`)

// NewClasses takes the model's names, and mappings of the form LABEL=CLASS. One without a class leaves that label out.
// It also knows "tabby, tabby cat" as "tabby", unless another class has that very name.
func NewClasses(names, mappings []string) (*Classes, error) {
	c := &Classes{names: names, exact: map[string]int{}, byKey: map[string]int{}, mapped: map[string]int{}, asked: map[string]string{}}
	for class, name := range slices.Backward(names) {
		if id := synset.FindStringSubmatch(name); id != nil {
			c.byKey[id[1]] = class
			name = name[len(id[0]):]
		}
		first, _, _ := strings.Cut(name, ",")
		c.byKey[nameKey(first)] = class
	}
	for class, name := range slices.Backward(names) {
		c.exact[name] = class
		c.byKey[nameKey(name)] = class
	}
	for _, mapping := range mappings {
		at := strings.LastIndex(mapping, "=")
		if at < 1 {
			return nil, fmt.Errorf("--map %.80q is not LABEL=CLASS, as in sofa=couch", mapping)
		}
		label, to := mapping[:at], strings.TrimSpace(mapping[at+1:])
		class := c.Own(to)
		if class == Unknown && to != "" {
			return nil, fmt.Errorf("--map %.80q names a class that the release does not: %s", mapping, c.Choices())
		}
		if earlier, repeated := c.mapped[nameKey(label)]; repeated && earlier != class {
			return nil, fmt.Errorf("--map gives %.80q two classes: keep one", label)
		}
		c.mapped[nameKey(label)] = class
		c.asked[nameKey(label)] = label
	}
	return c, nil
}

// Choices says what a class may be called.
func (c *Classes) Choices() string {
	if c.names == nil {
		return "it has no labels in model.toml, so give the class's number"
	}
	return fmt.Sprintf("give one of its names, such as %.40q, or a number from 0 to %d", c.names[0], len(c.names)-1)
}

// Find takes a class's name, or else its number.
func (c *Classes) Find(name string) (int, Match) {
	_, isMapped := c.mapped[nameKey(name)]
	if class, known := c.exact[name]; known && !isMapped {
		return class, Exact
	}
	if class, known := c.byKey[nameKey(name)]; known && !isMapped {
		return class, Respelt
	}
	return c.findNumber(name)
}

// findNumber is Find for labels that cannot be names, though the model's names may look like numbers.
func (c *Classes) findNumber(text string) (int, Match) {
	class, isMapped := c.mapped[nameKey(text)]
	number, isNumber := parseWhole(text)
	switch {
	case isMapped && class == Unknown:
		return Unknown, LeftOut
	case isMapped:
		return class, Mapped
	case isNumber && (c.names == nil || number < len(c.names)):
		return c.First(number), Number
	}
	return Unknown, NoMatch
}

// Own is Find for a name from model.toml, to which no mapping applies.
func (c *Classes) Own(name string) int {
	unmapped := Classes{names: c.names, exact: c.exact, byKey: c.byKey}
	class, _ := unmapped.Find(name)
	return class
}

// First returns the first class with this one's name. Labels cannot tell two such apart, so they count as one.
func (c *Classes) First(class int) int {
	if class < 0 || class >= len(c.names) {
		return class
	}
	return c.exact[c.names[class]]
}

// Name is the model's name for a class, or else its number.
func (c *Classes) Name(class int) string {
	if class >= 0 && class < len(c.names) {
		return c.names[class]
	}
	return strconv.Itoa(class)
}

// Count is how many classes the release names.
func (c *Classes) Count() int { return len(c.names) }

// wholeNumber allows for pandas and spreadsheets, which write 3 as 3.0 or 3,00.
var wholeNumber = regexp.MustCompile(`^(\d+)([.,]0+)?$`)

func parseWhole(text string) (int, bool) {
	match := wholeNumber.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return 0, false
	}
	number, err := strconv.Atoi(match[1])
	return number, err == nil
}

// nameKey keeps a leading hyphen, which is a sign.
func nameKey(name string) string {
	key := strings.Join(strings.Fields(strings.ToLower(norm.NFC.String(name))), "")
	rest := strings.TrimLeft(key, "-")
	return key[:len(key)-len(rest)] + separators.Replace(rest)
}

var separators = strings.NewReplacer("_", "", "-", "")

// matchNames gives every label its class.
func (r *reading) matchNames() {
	find := r.Classes.Find
	if r.numbered {
		find = r.Classes.findNumber
	}
	r.Covered = map[int]bool{}
	names := map[string]*Name{}
	unused := maps.Clone(r.Classes.asked)
	lookUp := func(text string) *Name {
		if names[text] != nil {
			return names[text]
		}
		name := &Name{Name: text}
		name.Class, name.Match = find(text)
		if name.Class != Unknown {
			name.As = r.Classes.Name(name.Class)
			r.Covered[name.Class] = true
		}
		names[text] = name
		delete(unused, nameKey(text))
		return name
	}
	match := func(label *Label) {
		name := lookUp(label.Name)
		name.Count++
		label.Class = name.Class
	}
	for _, text := range r.declared {
		lookUp(text)
	}
	for i := range r.Samples {
		s := &r.Samples[i]
		if r.Kind == OneClass {
			match(&s.Label)
		}
		for j := range s.objects {
			if !s.objects[j].Void {
				match(&s.objects[j].Label)
			}
		}
	}
	for _, name := range names {
		if name.Count > 0 {
			r.Names = append(r.Names, *name)
		}
	}
	slices.SortFunc(r.Names, func(a, b Name) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Name, b.Name)) })
	for _, label := range slices.Sorted(maps.Values(unused)) {
		r.note("--map names %.80q, which no label does.", label)
	}
}

// Matching lists the names that were matched in one of the given ways.
func (s *Set) Matching(ways ...Match) []Name {
	return slices.DeleteFunc(slices.Clone(s.Names), func(n Name) bool { return !slices.Contains(ways, n.Match) })
}

// DescribeNames says what became of each name that is not one of the model's own.
func (s *Set) DescribeNames() []string {
	const mostNamed = 50
	var lines []string
	list := func(format string, word func(Name) string, ways ...Match) {
		names := s.Matching(ways...)
		var words []string
		for _, name := range names[:min(len(names), mostNamed)] {
			words = append(words, word(name))
		}
		if len(names) > mostNamed {
			words = append(words, fmt.Sprintf("and %d more", len(names)-mostNamed))
		}
		if words != nil {
			lines = append(lines, fmt.Sprintf(format, strings.Join(words, ", ")))
		}
	}
	taken := func(n Name) string { return fmt.Sprintf("%.40q as %.40q", n.Name, n.As) }
	counted := func(n Name) string { return fmt.Sprintf("%.40q (%d)", n.Name, n.Count) }
	list("Took %s.", taken, Respelt, Mapped)
	if slices.ContainsFunc(s.Matching(Number), func(n Name) bool { return n.As != n.Name }) {
		list("Took numbers for the model's classes, counted from 0: %s.", taken, Number)
	}
	list("Left out, as --map asks: %s.", counted, LeftOut)
	list("The model has no class for these labels, so they count in no figure: %s. --map LABEL=CLASS gives one its class.", counted, NoMatch)
	return lines
}
