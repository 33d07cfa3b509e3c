package worker

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// cutOffNetwork keeps this process, its threads and its children from opening any
// socket that leaves the machine. Drivers still get Unix and netlink ones.
func cutOffNetwork() error {
	const (
		number, architecture, firstArgument = 0, 4, 16 // offsets in struct seccomp_data

		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equal   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		atLeast = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
		verdict = unix.BPF_RET | unix.BPF_K
		x32     = 0x40000000 // another numbering of the same calls
	)
	native := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if native == 0 {
		return unix.ENOSYS
	}
	// Jt and Jf count the instructions to skip, to one of the last two.
	filter := []unix.SockFilter{
		{Code: load, K: architecture},
		{Code: equal, K: native, Jf: 7},
		{Code: load, K: number},
		{Code: atLeast, K: x32, Jt: 5},
		{Code: equal, K: unix.SYS_IO_URING_SETUP, Jt: 4}, // a ring can open sockets too
		{Code: equal, K: unix.SYS_SOCKET, Jf: 4},
		{Code: load, K: firstArgument},
		{Code: equal, K: unix.AF_UNIX, Jt: 2},
		{Code: equal, K: unix.AF_NETLINK, Jt: 1},
		{Code: verdict, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: verdict, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread() // the filter needs its own thread to have given up privileges
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	unsynced, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	if unsynced != 0 {
		return unix.ESRCH
	}
	return nil
}
