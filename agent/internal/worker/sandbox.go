package worker

import (
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// auditArchitectures are the kernel's names for the architectures that have a filter.
var auditArchitectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// These are offsets in struct seccomp_data, which a filter reads.
const (
	callOffset          = 0
	architectureOffset  = 4
	firstArgumentOffset = 16
)

// x32Calls is where another numbering of amd64's system calls starts.
const x32Calls = 0x40000000

// networkFilter refuses the system calls that could open a network socket. That includes every call
// of another architecture, such as i386 on amd64, whose numbers mean other things.
// Libraries that compile lists of calls give those the default action, which here is to allow.
func networkFilter(architecture uint32) []bpf.Instruction {
	refuse := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	// when runs the next instruction only if the loaded word passes the test.
	when := func(test bpf.JumpTest, value uint32) bpf.Instruction {
		return bpf.JumpIf{Cond: test, Val: value, SkipFalse: 1}
	}
	return []bpf.Instruction{
		load(architectureOffset),
		when(bpf.JumpNotEqual, architecture), refuse,

		load(callOffset),
		when(bpf.JumpGreaterOrEqual, x32Calls), refuse,
		when(bpf.JumpEqual, unix.SYS_IO_URING_SETUP), refuse, // a ring can open sockets too
		when(bpf.JumpNotEqual, unix.SYS_SOCKET), allow,

		load(firstArgumentOffset),
		when(bpf.JumpEqual, unix.AF_UNIX), allow,
		when(bpf.JumpEqual, unix.AF_NETLINK), allow,
		refuse,
	}
}

// cutOffNetwork keeps this process, its threads and its children from opening any
// socket that leaves the machine. Drivers still get Unix and netlink ones.
func cutOffNetwork() error {
	architecture, known := auditArchitectures[runtime.GOARCH]
	if !known {
		return unix.ENOSYS
	}
	filter, err := bpf.Assemble(networkFilter(architecture))
	if err != nil {
		return err
	}
	runtime.LockOSThread() // the filter needs its own thread to have given up privileges
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	// A bpf.RawInstruction is laid out as the kernel's struct sock_filter.
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0]))}
	unsynced, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	if unsynced != 0 {
		return unix.ESRCH
	}
	return nil
}
