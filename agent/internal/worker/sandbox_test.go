package worker

import (
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/net/bpf"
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

// The filter runs in an interpreter here, which can be shown calls that a Go program cannot make.
func TestTheFiltersVerdicts(t *testing.T) {
	const allowed, refused = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	for goarch, native := range auditArchitectures {
		machine, err := bpf.NewVM(networkFilter(native))
		if err != nil {
			t.Fatal(err)
		}
		for name, c := range map[string]struct{ architecture, call, argument, want uint32 }{
			"read":           {native, unix.SYS_READ, unix.AF_INET, allowed},
			"Unix socket":    {native, unix.SYS_SOCKET, unix.AF_UNIX, allowed},
			"netlink socket": {native, unix.SYS_SOCKET, unix.AF_NETLINK, allowed},
			"IPv4 socket":    {native, unix.SYS_SOCKET, unix.AF_INET, refused},
			"vsock socket":   {native, unix.SYS_SOCKET, unix.AF_VSOCK, refused},
			"io_uring":       {native, unix.SYS_IO_URING_SETUP, 1, refused},
			"x32":            {native, x32Calls | unix.SYS_SOCKET, unix.AF_INET, refused},
			"i386":           {unix.AUDIT_ARCH_I386, unix.SYS_READ, 0, refused},
			"32-bit Arm":     {unix.AUDIT_ARCH_ARM, unix.SYS_READ, 0, refused},
		} {
			// The interpreter reads words in network order, where the kernel reads them in the machine's.
			data := make([]byte, 64)
			binary.BigEndian.PutUint32(data[architectureOffset:], c.architecture)
			binary.BigEndian.PutUint32(data[callOffset:], c.call)
			binary.BigEndian.PutUint32(data[firstArgumentOffset:], c.argument)
			got, err := machine.Run(data)
			if err != nil || uint32(got) != c.want {
				t.Errorf("%s on %s: got %#x, %v; want %#x", name, goarch, got, err, c.want)
			}
		}
	}
}
