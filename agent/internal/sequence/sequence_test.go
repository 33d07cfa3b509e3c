package sequence

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/engine"
)

// advance stores so many bytes, and returns how many the sequence held.
func advance(t *testing.T, table *Table, r Request, bytes int) (before int, _ error) {
	step, err := table.Begin(t.Context(), r)
	if err != nil {
		return 0, err
	}
	defer step.Close()
	if step.From != nil {
		before = step.From.bytes()
	}
	if !r.End {
		err = step.Stage(&State{Tensors: []engine.Tensor{{Data: make([]byte, bytes)}}, Idle: time.Minute})
	}
	if err == nil {
		step.Commit()
	}
	return before, err
}

func TestOneCallersStateNeverReachesAnother(t *testing.T) {
	gone := exec.Command("true")
	if err := gone.Run(); err != nil {
		t.Fatal(err)
	}
	var table Table
	me, parent, exited := Caller{1, os.Getpid()}, Caller{1, os.Getppid()}, Caller{1, gone.Process.Pid}
	for i, c := range []struct {
		Request
		before int // negative for a loss
	}{
		{Request{Caller: me, ID: "1", Start: true}, 0},
		{Request{Caller: parent, ID: "1"}, -1},
		{Request{Caller: parent, ID: "1", Start: true}, 0},
		{Request{Caller: me, ID: "1"}, 1},
		{Request{Caller: parent, ID: "1"}, 3},
		{Request{Caller: me, ID: "1", Model: "other"}, -1},
		{Request{Caller: exited, ID: "2", Start: true}, 0},
		{Request{Caller: Caller{2, os.Getpid()}, ID: "2"}, -1},
		{Request{Caller: me, ID: "2", End: true}, 7},
		{Request{Caller: me, ID: "2"}, -1},
	} {
		before, err := advance(t, &table, c.Request, i+1)
		if errors.Is(err, ErrLost) {
			before = -1
		}
		if before != c.before {
			t.Errorf("request %d went on from %d, %v, want %d", i, before, err, c.before)
		}
	}
}

func TestSequencesAreBoundedInNumberBytesAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table
		fill := func(user, bytes int) (count int, err error) {
			for ; ; count++ {
				_, err = advance(t, &table, Request{Caller: Caller{User: user}, ID: strconv.Itoa(count), Start: true}, bytes)
				if err != nil {
					return count, err
				}
			}
		}
		for round, c := range []struct{ bytes, each int }{{1, 256}, {4 << 20, 4}} {
			for user := range 5 {
				want, limit := c.each, "one process may hold"
				if user == 4 {
					want, limit = 0, "the device holds"
				}
				if count, err := fill(10*round+user, c.bytes); count != want || !errors.Is(err, ErrFull) || !strings.Contains(err.Error(), limit) {
					t.Errorf("user %d started %d of %d bytes, and then got %v", user, count, c.bytes, err)
				}
			}
			last := Request{Caller: Caller{User: 10*round + 3}, ID: "0"}
			time.Sleep(50 * time.Second)
			if _, err := advance(t, &table, last, c.bytes); err != nil {
				t.Errorf("a full table refuses a sequence that it holds: %v", err)
			}
			time.Sleep(61 * time.Second)
			if _, err := advance(t, &table, last, c.bytes); !errors.Is(err, ErrLost) || !strings.Contains(err.Error(), "idle") {
				t.Errorf("after a rest: %v", err)
			}
		}
		if len(table.byKey) != maxRemembered {
			t.Errorf("%d losses are remembered", len(table.byKey))
		}
	})
}

func TestASequencesRequestsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table
		first, err := table.Begin(t.Context(), Request{Start: true})
		if err != nil {
			t.Fatal(err)
		}
		second := make(chan int)
		go func() {
			before, _ := advance(t, &table, Request{}, 1)
			second <- before
		}()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := table.Begin(ctx, Request{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a request out of turn: %v", err)
		}
		if err := first.Stage(&State{Tensors: []engine.Tensor{{Data: make([]byte, 5)}}, Idle: time.Minute}); err != nil {
			t.Fatal(err)
		}
		first.Commit()
		first.Close()
		if before := <-second; before != 5 {
			t.Errorf("the second request went on from %d", before)
		}
	})
}
