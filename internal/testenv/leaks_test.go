package testenv

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { RunWithoutLeaks(m) }

func TestALeakedGoroutineFailsTheTests(t *testing.T) {
	const inChild = "EDGED_TEST_LEAK"
	if os.Getenv(inChild) != "" {
		go func() { select {} }()
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	out, err := child.CombinedOutput()
	if err == nil || !strings.Contains(string(out), t.Name()+".func1") {
		t.Errorf("got %v:\n%s", err, out)
	}
}
