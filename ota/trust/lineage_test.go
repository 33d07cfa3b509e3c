package trust

import (
	"slices"
	"testing"

	"github.com/theupdateframework/go-tuf/v2/metadata"
)

func TestALongLineageForgetsOnlyItsStart(t *testing.T) {
	list := metadata.Targets()
	for version := int64(10); version <= 10_000; version += 10 {
		LineageOf(list).Stamp(list, version)
	}
	lineage := LineageOf(list)
	if len(lineage) != maxLineage+1 || !lineage.Includes(10) || !lineage.Includes(9990) || lineage.Includes(9995) {
		t.Errorf("the lineage is %v", lineage)
	}
}

func FuzzLineage(f *testing.F) {
	f.Add("1 5 9", int64(9))
	f.Add("1 5", int64(7))
	f.Add("-3 9223372036854775807", int64(-1))
	f.Fuzz(func(t *testing.T, text string, version int64) {
		list := metadata.Targets()
		list.Signed.Version = version
		list.Signed.UnrecognizedFields = map[string]any{lineageField: text}
		lineage := LineageOf(list)
		if !slices.IsSorted(lineage) || lineage[len(lineage)-1] != version || Follows(list, version) {
			t.Errorf("version %d has the lineage %v", version, lineage)
		}
	})
}
