package e2e

import (
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/internal/testenv"
)

// mayImport lists, for each part, the other parts that it may import. A package belongs
// to the nearest folder around it that is named here. Tests are free of these rules.
var mayImport = map[string][]string{
	// Commands.
	"cmd/edged":   {"agent", "agent/governor", "client", "engine", "internal", "internal/protocol", "ota", "release", "release/manifest", "release/space", "release/weights", "task", "telemetry"},
	"cmd/edgectl": {"engine", "fleet", "internal", "internal/protocol", "release", "release/manifest", "release/weights", "task"},
	"fleet-sim":   {"agent", "agent/governor", "client", "engine", "fleet", "internal", "internal/protocol", "release", "release/manifest", "task", "telemetry"},
	"examples":    {"client"},

	// A device.
	"agent":          {"agent/governor", "client", "engine", "internal", "internal/protocol", "ota", "release", "release/manifest", "release/space", "release/weights", "task", "telemetry"},
	"agent/governor": {},
	"telemetry":      {"internal", "internal/protocol"},

	// A fleet. The operator's side loads a release before it signs it, but the controller runs no model.
	"fleet":                {"client", "engine", "fleet/ca", "fleet/internal", "fleet/internal/draft", "internal", "internal/protocol", "ota", "release", "release/manifest", "release/space", "release/weights"},
	"fleet/internal/draft": {"internal", "internal/protocol", "ota", "release", "release/manifest", "release/weights"},
	"fleet/internal":       {"agent/governor", "client", "fleet/ca", "internal", "internal/protocol", "ota", "release/manifest"},
	"fleet/ca":             {"internal/protocol"},
	"ota":                  {"internal", "internal/protocol", "release/manifest", "release/weights"},

	// Models. Three packages of release need no engine, so that tasks and updates can use them.
	"release":          {"engine", "internal", "internal/protocol", "release/manifest", "release/space", "release/weights", "task"},
	"release/manifest": {"internal", "internal/protocol"},
	"release/space":    {"internal"},
	"release/weights":  {"internal", "release/manifest"},
	"task":             {"engine", "internal", "release/manifest", "release/space"},
	"engine":           {"internal", "shaders"},
	"shaders":          {},

	// What all share. The helpers under internal know nothing of models or fleets.
	"client":            {},
	"internal/protocol": {"client", "internal"},
	"internal":          {},
	"e2e":               {},
}

// forTests are the names of packages that only tests may import.
var forTests = []string{"testing", "testenv", "testmodel", "enginetest", "decodertest", "tasktest", "updatetest", "guard"}

// notOnDevices lists the folders that the device binary may link nothing of, by what they hold.
var notOnDevices = map[string][]string{
	"signing code":     {"edged/ota/signing", "edged/ota/keyring", "edged/ota/repository", "edged/ota/internal/online", "edged/ota/internal/pack", "edged/fleet/ca"},
	"the controller":   {"edged/fleet", "github.com/prometheus"},
	"labelled samples": {"edged/release/check/dataset", "edged/release/check/examples"},
	"a simulator":      {"edged/fleet-sim"},
	"a broker":         {"github.com/nats-io"},
	"a database":       {"database/sql", "modernc.org", "github.com/jackc"},
	"a dashboard":      {"html/template"},
}

// signingFunctions are those by which signing could return to the device binary from any package.
var signingFunctions = []string{
	"crypto/x509.CreateCertificate",
	"github.com/sigstore/sigstore/pkg/signature.ED25519Signer.SignMessage",
	"github.com/secure-systems-lab/go-securesystemslib/encrypted.Decrypt",
}

func goCommand(t *testing.T, args ...string) (lines []string) {
	t.Helper()
	must(t, touchSources())
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = testenv.Root()
	out, err := command.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go %v: %v", args, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// partOf returns "" for a package that is in no part.
func partOf(pkg string) string {
	for folder := strings.TrimPrefix(pkg, "edged/"); folder != "."; folder = path.Dir(folder) {
		if _, isPart := mayImport[folder]; isPart {
			return folder
		}
	}
	return ""
}

func isForTests(pkg string) bool { return slices.Contains(forTests, path.Base(pkg)) }

// checkImport says why pkg, which is no test, may not import another package.
func checkImport(pkg, imported string) error {
	part := partOf(pkg)
	switch {
	case part == "":
		return fmt.Errorf("%s is in no part: add its folder to mayImport", pkg)
	case isForTests(pkg):
		return nil
	case isForTests(imported):
		return fmt.Errorf("%s imports %s, which is for tests", pkg, imported)
	case part == "client" && strings.Contains(imported, "."):
		return fmt.Errorf("%s imports %s, but apps must need only the standard library", pkg, imported)
	case !strings.HasPrefix(imported, "edged/"):
		return nil
	case partOf(imported) != part && !slices.Contains(mayImport[part], partOf(imported)):
		return fmt.Errorf("%s imports %s, but %s may not import %s", pkg, imported, part, partOf(imported))
	}
	return nil
}

func TestImportsPointOneWay(t *testing.T) {
	for _, line := range goCommand(t, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		words := strings.Fields(line)
		for _, imported := range words[1:] {
			if err := checkImport(words[0], imported); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestImportsThatPointTheOtherWayAreRefused(t *testing.T) {
	for pkg, imported := range map[string]string{
		"edged/internal/cli":           "edged/internal/protocol",
		"edged/internal/durable":       "edged/release/manifest",
		"edged/internal/protocol":      "edged/telemetry",
		"edged/engine/internal/graph":  "edged/task",
		"edged/task/detect":            "edged/release/draft",
		"edged/release/manifest":       "edged/release",
		"edged/agent":                  "edged/fleet-sim/modelled",
		"edged/agent/governor":         "edged/agent/internal/worker",
		"edged/agent/internal/serving": "edged/agent/internal/testmodel",
		"edged/fleet/internal/web":     "edged/engine",
		"edged/cmd/edgectl":            "edged/ota/keyring",
		"edged/client":                 "golang.org/x/sys/unix",
		"edged/unheard/of":             "fmt",
	} {
		if checkImport(pkg, imported) == nil {
			t.Errorf("%s may import %s", pkg, imported)
		}
	}
}

// TestTheDeviceBinaryLinksNoSigningControllerOrSimulator also looks for each ban in a program that has it all, to show that it would be found.
func TestTheDeviceBinaryLinksNoSigningControllerOrSimulator(t *testing.T) {
	device := goCommand(t, "list", "-deps", "./cmd/edged")
	simulator := goCommand(t, "list", "-deps", "./fleet-sim")
	for what, folders := range notOnDevices {
		for _, folder := range folders {
			inFolder := func(pkg string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }
			if i := slices.IndexFunc(device, inFolder); i >= 0 {
				t.Errorf("edged links %s: %s", what, device[i])
			}
			if !slices.ContainsFunc(simulator, inFolder) {
				t.Errorf("nothing links %s, so its ban is out of date", folder)
			}
		}
	}

	device = goCommand(t, "tool", "nm", filepath.Join(binDir, "edged"))
	operator := goCommand(t, "tool", "nm", filepath.Join(binDir, "edgectl"))
	for _, function := range signingFunctions {
		names := func(line string) bool { return strings.HasSuffix(line, " "+function) }
		if slices.ContainsFunc(device, names) {
			t.Errorf("edged links %s", function)
		}
		if !slices.ContainsFunc(operator, names) {
			t.Errorf("edgectl does not link %s, so its ban is out of date", function)
		}
	}
}
