package testenv

import (
	"fmt"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// leakPatience is how long a goroutine that was told to stop may take, on a busy machine.
const leakPatience = 3 * time.Second

// processWide are the goroutines that a library starts once, and offers no way to stop.
var processWide = []goleak.Option{
	// The engine's CPU threads are shared by every model, and sleep between runs.
	goleak.IgnoreAnyFunction("edged/engine/internal/workers.(*pool).help"),
}

// RunWithoutLeaks runs a package's tests from its TestMain, and exits.
// It fails them if they leave a goroutine behind.
func RunWithoutLeaks(m *testing.M) {
	code := m.Run()
	if code != 0 {
		os.Exit(code)
	}
	if err := findLeaks(); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL: the tests passed, but goroutines outlived them:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func findLeaks() error {
	deadline := time.Now().Add(leakPatience)
	for {
		err := goleak.Find(processWide...) // it retries for about half a second
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
