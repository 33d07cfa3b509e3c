package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"edged/internal/testenv"
)

// mayImport lists what each part may use besides its own folder. Tests are free of these rules.
var mayImport = map[string][]string{
	"cmd/edged":        {"agent", "client", "engine", "internal", "ota", "release", "task", "telemetry"},
	"cmd/edgectl":      {"engine", "fleet", "internal", "ota", "release", "task"},
	"task":             {"engine", "internal", "release/manifest"},
	"release":          {"engine", "internal", "release/manifest", "task"},
	"release/manifest": {"internal"},
	"agent":            {"client", "engine", "internal", "ota", "release", "task", "telemetry"},
	"engine":           {"shaders"},
	"ota":              {"internal", "release/manifest"},
	"telemetry":        {"internal"},
	"internal":         {"client", "telemetry"},
	"fleet":            {"agent/governor", "client", "internal", "ota", "release/manifest", "telemetry"},
	"fleet-sim":        {"agent", "client", "engine", "fleet", "internal"},
	"examples":         {"client"},
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	list := exec.Command("go", append([]string{"list"}, args...)...)
	list.Dir = testenv.Root()
	out, err := list.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func partOf(pkg string) string {
	folders := strings.Split(pkg, "/")[1:]
	if folders[0] == "cmd" {
		return "cmd/" + folders[1]
	}
	// These need nothing of the engine, so the controller and the updater may use them.
	switch pkg {
	case "edged/release/manifest", "edged/release/space", "edged/release/weights":
		return "release/manifest"
	case "edged/agent/governor":
		return "agent/governor"
	}
	return folders[0]
}

// allowed lets a part that may use a folder use the parts inside it too.
func allowed(part, imported string) bool {
	folder, _, _ := strings.Cut(imported, "/")
	return part == folder || slices.Contains(mayImport[part], imported) || slices.Contains(mayImport[part], folder)
}

func TestImportsPointOneWay(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		words := strings.Fields(line)
		pkg, part := words[0], partOf(words[0])
		if strings.HasSuffix(pkg, "/enginetest") || strings.HasSuffix(pkg, "/decodertest") {
			continue // only tests use them, as the next test confirms
		}
		for _, imported := range words[1:] {
			ours, standard := strings.HasPrefix(imported, "edged/"), !strings.Contains(imported, ".")
			if ours && partOf(imported) != part && !allowed(part, partOf(imported)) || part == "client" && !standard {
				t.Errorf("%s may not import %s", pkg, imported)
			}
		}
	}
}

func TestTheDeviceBinaryLinksNoControllerOrTestCode(t *testing.T) {
	for _, pkg := range goList(t, "-deps", "./cmd/edged") {
		for _, banned := range []string{"nats-io", "sqlite", "edged/fleet", "enginetest", "decodertest", "testenv", "testmodel"} {
			if strings.Contains(pkg, banned) {
				t.Errorf("edged links %s", pkg)
			}
		}
	}
}
