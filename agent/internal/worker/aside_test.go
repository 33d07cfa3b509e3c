package worker

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

// describeAside says how this process is scheduled, and whether it can reach the network.
func describeAside(conn net.Conn) {
	threads, _ := os.ReadDir("/proc/self/task")
	policies := map[uint32]bool{}
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if attributes, err := unix.SchedGetAttr(id, 0); err == nil {
			policies[attributes.Policy] = true
		}
	}
	_, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	fmt.Fprint(conn, policies, err)
}

func TestEveryThreadOfAProcessAsideIsIdle(t *testing.T) {
	conn, stop, err := StartAside([]string{"aside"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	got, err := io.ReadAll(conn)
	if want := fmt.Sprint(map[uint32]bool{unix.SCHED_IDLE: true}, unix.EPERM); err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
