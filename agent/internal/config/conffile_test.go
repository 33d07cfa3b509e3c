package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"edged/internal/testenv"
)

func TestThePackagedFileSetsNothingAndShowsEveryKey(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "packaging/deb/edged/edged.toml"))
	if err != nil {
		t.Fatal(err)
	}
	defaults, _ := parse(nil)
	if c, err := parse(text); err != nil || !reflect.DeepEqual(c, defaults) {
		t.Errorf("as packaged: got %+v, %v", c, err)
	}
	uncommented := regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(string(text), "$1")
	if _, err := parse([]byte(uncommented)); err != nil {
		t.Errorf("with every line set: %v", err)
	}
	// The complaint about an unknown key lists the known ones.
	known := func(table string) []string {
		_, err := parse([]byte(table + "zzzzzz = 1"))
		_, list, _ := strings.Cut(err.Error(), "you can set ")
		return strings.Split(list, ", ")
	}
	for _, table := range known("") {
		_, section, _ := strings.Cut(uncommented, "\n["+table+"]\n")
		section, _, _ = strings.Cut(section, "\n[")
		for _, key := range known("[" + table + "]\n") {
			if !strings.Contains("\n"+section, "\n"+key+" = ") {
				t.Errorf("packaging/deb/edged/edged.toml does not show %s.%s", table, key)
			}
		}
	}
}
