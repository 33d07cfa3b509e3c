package api

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"edged/internal/testenv"
)

func TestOpenAPIDescribesTheRouteTable(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "docs/openapi.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var spec struct{ Paths map[string]map[string]any }
	if err := yaml.Unmarshal(text, &spec); err != nil {
		t.Fatal(err)
	}
	described := map[string]access{}
	for path, item := range spec.Paths {
		delete(item, "parameters")
		for method, operation := range item {
			described[strings.ToUpper(method)+" "+path] = map[any]access{nil: inference, "administration": administration}[operation.(map[string]any)["x-access"]]
		}
	}
	for _, route := range routes {
		key := route.method + " " + route.path
		if needs, ok := described[key]; !ok || needs != route.access {
			t.Errorf("docs/openapi.yaml lacks %s, or gives it another x-access", key)
		}
		delete(described, key)
	}
	for key := range maps.Keys(described) {
		t.Errorf("docs/openapi.yaml describes %s, which is no route", key)
	}
}
