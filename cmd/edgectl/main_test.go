package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"edged/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(testscript.RunMain(m, map[string]func() int{"edgectl": run})) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("MODEL", testenv.SmallModel())
		env.Setenv("PHOTO", testenv.Root()+"/examples/ring.png")
		env.Setenv("EDGECTL_DIR", env.WorkDir+"/fleet")
		return nil
	}})
}
