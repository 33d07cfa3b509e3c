package worker

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAWorkerCanOpenNoNetworkSocket(t *testing.T) {
	const inChild = "EDGED_TEST_SANDBOX"
	if os.Getenv(inChild) == "" { // the filter is for good, so it goes on a copy of this test
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	if err := cutOffNetwork(); err != nil {
		t.Fatal(err)
	}
	for family, want := range map[int]error{unix.AF_INET: unix.EPERM, unix.AF_INET6: unix.EPERM, unix.AF_PACKET: unix.EPERM, unix.AF_UNIX: nil, unix.AF_NETLINK: nil} {
		if _, err := unix.Socket(family, unix.SOCK_DGRAM, 0); !errors.Is(err, want) {
			t.Errorf("family %d: got %v, want %v", family, err, want)
		}
	}
}
