package vulkan

import (
	"errors"
	"runtime"
	"testing"
)

func TestALoadGivesUpBetweenCompilesAndKeepsWhatItHas(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // one compile at a time
	d, _ := openValidated(t, "pi")
	begun, finished := 0, 0
	defer ObserveCompiles(func(event CompileEvent) {
		if event.Finished {
			finished++
		} else {
			begun++
		}
	})()

	errLate := errors.New("too late")
	a := d.accelerator(false)
	a.GiveUp = func() error {
		if finished > 0 {
			return errLate
		}
		return nil
	}
	if _, err := a.load(smallConv(t, d), nil); !errors.Is(err, errLate) || begun != 1 || finished != 1 {
		t.Fatalf("%d compiles began and %d finished, with %v; want one, and the reason for giving up", begun, finished, err)
	}

	whole := load(t, d, smallConv(t, d))
	if want := len(d.pipelines.byKey); finished != want || want < 2 {
		t.Errorf("%d compiles for the %d pipelines of %d steps", finished, want, len(whole.steps))
	}
	again, err := a.load(smallConv(t, d), nil)
	if err != nil {
		t.Fatalf("it gave up with nothing left to compile: %v", err)
	}
	again.Close()
}
