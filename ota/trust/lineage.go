package trust

import (
	"slices"
	"strconv"
	"strings"
)

const (
	// Both fields are strings, which TUF libraries carry through unchanged.
	lineageField = "edged_lineage"
	addedField   = "edged_added"
	maxLineage   = 256
)

// Lineage is the versions of a list of releases and of the lists that it was built on, lowest first.
// The first also stands for every version below it.
type Lineage []int64

// LineageOf reads a list's lineage. The first release of edgectl writes none,
// or copies the last, but it counts by ones, so the rest can be filled in.
func LineageOf(list *Targets) Lineage {
	own := list.Signed.Version
	lineage := statedLineage(list)
	if len(lineage) == 0 || own-lineage[len(lineage)-1] > maxLineage {
		return Lineage{own}
	}
	for last := lineage[len(lineage)-1]; last < own; last++ {
		lineage = append(lineage, last+1)
	}
	return lineage
}

func statedLineage(list *Targets) (lineage Lineage) {
	text, _ := list.Signed.UnrecognizedFields[lineageField].(string)
	var last int64
	for field := range strings.FieldsSeq(text) {
		version, err := strconv.ParseInt(field, 10, 64)
		if err != nil || version <= last || version > list.Signed.Version {
			return nil
		}
		lineage = append(lineage, version)
		last = version
	}
	return lineage
}

// Includes reports whether the list is, or was built on, the one with this version.
func (l Lineage) Includes(version int64) bool {
	_, found := slices.BinarySearch(l, version)
	return found || len(l) > 0 && version < l[0]
}

// Join is the lineage of a list that is built on two.
func (l Lineage) Join(other Lineage) Lineage {
	if len(l) == 0 || len(other) == 0 {
		return slices.Concat(l, other)
	}
	joined := slices.Concat(l, other)
	slices.Sort(joined)
	joined = slices.Compact(joined)
	return joined[slices.Index(joined, max(l[0], other[0])):]
}

// Stamp gives list a version above all of l, and records that it was built on those.
func (l Lineage) Stamp(list *Targets, version int64) {
	var text []byte
	for _, earlier := range l[max(0, len(l)-maxLineage):] {
		text = strconv.AppendInt(text, earlier, 10)
		text = append(text, ' ')
	}
	list.Signed.Version = version
	list.Signed.UnrecognizedFields = map[string]any{lineageField: string(strconv.AppendInt(text, version, 10))}
}

// Follows reports whether list was built on the one with this version, so that taking it loses nobody's change.
func Follows(list *Targets, version int64) bool {
	lineage := statedLineage(list)
	if !slices.Contains(lineage, list.Signed.Version) {
		return list.Signed.Version == version+1
	}
	return list.Signed.Version > version && lineage.Includes(version)
}

// Added returns the version of the list in which a release was added, or 0 if that is not recorded.
func Added(target *Target) int64 {
	text, _ := target.UnrecognizedFields[addedField].(string)
	version, _ := strconv.ParseInt(text, 10, 64)
	return version
}

// SetAdded records what Added returns.
func SetAdded(target *Target, version int64) {
	target.UnrecognizedFields = map[string]any{addedField: strconv.FormatInt(version, 10)}
}
