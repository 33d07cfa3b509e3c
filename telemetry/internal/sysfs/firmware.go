package sysfs

import (
	"bytes"
	"path/filepath"
	"syscall"
	"unsafe"
)

// Firmware answers a Raspberry Pi's vcgencmd commands.
type Firmware func(command string) (answer string, ok bool)

// mailboxMessage is a property message with the one tag that runs a command.
type mailboxMessage struct {
	size, code            uint32
	tag, capacity, length uint32
	failure               uint32
	text                  [4096]byte // as in vcgencmd
	end                   uint32
}

const (
	commandTag = 0x00030080
	// _IOWR(100, 0, char *)
	propertyIoctl = 3<<30 | unsafe.Sizeof(uintptr(0))<<16 | 100<<8
)

// Mailbox reaches the firmware through the device files in dev, which belong to the group video.
func Mailbox(dev string) Firmware {
	return func(command string) (string, bool) {
		for _, name := range []string{"vcio_gencmd", "vcio"} {
			fd, err := syscall.Open(filepath.Join(dev, name), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
			if err != nil {
				continue
			}
			m := &mailboxMessage{tag: commandTag}
			m.size, m.capacity = uint32(unsafe.Sizeof(*m)), uint32(len(m.text))
			copy(m.text[:len(m.text)-1], command)
			_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(fd), propertyIoctl, uintptr(unsafe.Pointer(m)))
			_ = syscall.Close(fd)
			answer, _, _ := bytes.Cut(m.text[:], []byte{0})
			return string(answer), errno == 0 && m.failure == 0
		}
		return "", false
	}
}
