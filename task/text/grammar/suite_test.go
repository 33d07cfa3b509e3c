package grammar

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/internal/testenv"
)

// suiteGroup is a schema of the JSON Schema Test Suite, with values that are valid or not.
type suiteGroup struct {
	Description string
	Schema      json.RawMessage
	Tests       []struct {
		Description string
		Data        json.RawMessage
		Valid       bool
	}
}

// notFollowed are the suite's files that ask for what edged does not do.
var notFollowed = []string{
	"format.json",     // outside optional: that formats only describe
	"vocabulary.json", // that a metaschema elsewhere can turn keywords off
}

// refusable is what the refusals that docs/reference/schemas.md lists say.
var refusable = []string{"cannot enforce", "can enforce uniqueItems only", "only references within", "Unicode property"}

func TestTheJSONSchemaTestSuite(t *testing.T) {
	root := testenv.Tool(t, "schema-suite/json/tests")
	for draft, least := range map[string]int{"draft2020-12": 1243, "draft7": 1153} {
		var files []string
		for _, name := range []string{"*.json", "optional/format/*.json", "optional/bignum.json", "optional/*regex.json", "optional/float-overflow.json"} {
			found, _ := filepath.Glob(filepath.Join(root, draft, name)) // the patterns are well formed
			files = append(files, found...)
		}
		agreed, total := 0, 0
		for _, file := range files {
			if slices.Contains(notFollowed, filepath.Base(file)) {
				continue
			}
			for _, group := range readGroups(t, file) {
				total += len(group.Tests)
				agreed += checkGroup(t, draft, filepath.Base(file), group)
			}
		}
		t.Logf("%s: %d of %d cases agree, and the schemas of the others are refused", draft, agreed, total)
		if agreed < least {
			t.Errorf("%s: only %d cases agree, where %d did", draft, agreed, least)
		}
	}
}

func readGroups(t *testing.T, file string) (groups []suiteGroup) {
	t.Helper()
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &groups)
	}
	if err != nil {
		t.Fatal(err)
	}
	return groups
}

func checkGroup(t *testing.T, draft, file string, group suiteGroup) (agreed int) {
	t.Helper()
	source := string(group.Schema)
	if draft == "draft7" && len(source) > len("{}") {
		source = strings.Replace(source, "{", `{"$schema": "http://json-schema.org/draft-07/schema#",`, 1)
	}
	g, start, err := compile(source)
	if err != nil && err.Error() != "no value satisfies it" {
		if !slices.ContainsFunc(refusable, func(reason string) bool { return strings.Contains(err.Error(), reason) }) {
			t.Errorf("%s/%s: %s: %v", draft, file, group.Description, err)
		}
		return 0
	}
	for _, test := range group.Tests {
		var text bytes.Buffer
		if err := json.Compact(&text, test.Data); err != nil {
			t.Fatal(err)
		}
		if accepts(t, g, start, text.String()) == test.Valid {
			agreed++
		} else {
			t.Errorf("%s/%s: %s: %s: accepting %s should be %v", draft, file, group.Description, test.Description, &text, test.Valid)
		}
	}
	return agreed
}
