// Package guard gives tests memory that cannot be overrun unnoticed.
package guard

import (
	"os"
	"syscall"
	"testing"
	"unsafe"
)

// Slice returns elements that lie between two pages which fault when touched. They end
// where the second begins, or with atStart begin where the first ends.
func Slice[T any](t testing.TB, count int, atStart bool) []T {
	page, size := os.Getpagesize(), count*int(unsafe.Sizeof(*new(T)))
	usable := (size/page + 1) * page
	memory, err := syscall.Mmap(-1, 0, usable+2*page, syscall.PROT_NONE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err == nil {
		t.Cleanup(func() { _ = syscall.Munmap(memory) })
		err = syscall.Mprotect(memory[page:][:usable], syscall.PROT_READ|syscall.PROT_WRITE)
	}
	if err != nil {
		t.Fatal(err)
	}
	first := page + usable - size
	if atStart {
		first = page
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[first])), count)
}
