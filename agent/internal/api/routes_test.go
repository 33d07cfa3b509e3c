package api

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"edged/internal/testenv"
)

func readOpenAPI(t *testing.T, into any) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "docs/openapi.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal(text, into); err != nil {
		t.Fatal(err)
	}
}

func TestOpenAPIDescribesTheRouteTable(t *testing.T) {
	var spec struct{ Paths map[string]map[string]any }
	readOpenAPI(t, &spec)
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

func TestOpenAPIListsTheKeysThatAreTaken(t *testing.T) {
	type content struct {
		Schema struct{ Properties map[string]any }
	}
	type operation struct {
		Parameters  []struct{ Name, In string }
		RequestBody struct{ Content map[string]content } `yaml:"requestBody"`
	}
	var spec struct {
		Paths map[string]struct{ Post operation }
	}
	readOpenAPI(t, &spec)
	var query []string
	for _, parameter := range spec.Paths["/v1/models/{name}/predict"].Post.Parameters {
		if parameter.In == "query" {
			query = append(query, parameter.Name)
		}
	}
	if want := slices.Concat(predictKeys("detect"), predictKeys("embed")); !slices.Equal(query, want) {
		t.Errorf("predict is described with the query keys %v, but takes %v", query, want)
	}
	described := slices.Sorted(maps.Keys(spec.Paths["/v1/embeddings"].Post.RequestBody.Content["application/json"].Schema.Properties))
	if want := slices.Sorted(slices.Values(embeddingsFields()[""])); !slices.Equal(described, want) {
		t.Errorf("/v1/embeddings is described with the fields %v, but takes %v", described, want)
	}
}
