package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"google.golang.org/protobuf/encoding/protowire"

	"edged/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(testscript.RunMain(m, map[string]func() int{"edgectl": run})) }

func TestScripts(t *testing.T) {
	commands := map[string]func(*testscript.TestScript, bool, []string){"withclasses": withClasses}
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: commands, Setup: func(env *testscript.Env) error {
		env.Setenv("MODEL", testenv.SmallModel())
		env.Setenv("PHOTO", testenv.Root()+"/examples/ring.png")
		env.Setenv("EDGECTL_DIR", env.WorkDir+"/fleet")
		return nil
	}})
}

// withClasses copies an ONNX model and names its classes, as Ultralytics does: withclasses FROM TO NAME...
func withClasses(script *testscript.TestScript, _ bool, args []string) {
	const keyField, valueField, metadataField = 1, 2, 14
	var names []string
	for index, name := range args[2:] {
		names = append(names, fmt.Sprintf("%d: '%s'", index, name))
	}
	field := func(number protowire.Number, content string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
	}
	entry := field(keyField, "names") + field(valueField, "{"+strings.Join(names, ", ")+"}")
	script.Check(os.WriteFile(script.MkAbs(args[1]), []byte(script.ReadFile(args[0])+field(metadataField, entry)), 0o600))
}
