// Package vk is a thin binding to the Vulkan loader, opened at run time without cgo.
//
// Pointers inside the structures are ordinary Go pointers. Passing the outermost
// one moves all that it reaches to the heap, where nothing moves, and keeps it
// alive for the call; no command used here holds on to a pointer after it returns.
package vk

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

//go:generate sh -c "go run ./gen ${DOLLAR}EDGED_TOOLS/vulkan/share/vulkan/registry/vk.xml generated.go ../vulkan"

// The API versions that the engine tells apart.
const (
	Version11 = 1<<22 | 1<<12
	Version12 = 1<<22 | 2<<12
	Version13 = 1<<22 | 3<<12
)

var getInstanceProcAddr = sync.OnceValues(func() (uintptr, error) {
	library, err := purego.Dlopen("libvulkan.so.1", purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return 0, err
	}
	return purego.Dlsym(library, "vkGetInstanceProcAddr")
})

// Load finds an instance's commands. With no instance, only those that create one work.
func Load(instance Instance) (*API, error) {
	lookup, err := getInstanceProcAddr()
	if err != nil {
		return nil, err
	}
	return newAPI(func(name string) uintptr {
		text := CString(name)
		defer runtime.KeepAlive(text)
		return call(lookup, uintptr(instance), address(unsafe.Pointer(text)))
	}), nil
}

// SyscallN's argument list always escapes, so it is reused to keep requests free of allocation.
var argumentLists = sync.Pool{New: func() any { return new([12]uintptr) }}

func call(function uintptr, args ...uintptr) uintptr {
	list := argumentLists.Get().(*[12]uintptr)
	defer argumentLists.Put(list)
	result, _, _ := purego.SyscallN(function, list[:copy(list[:], args)]...)
	return result
}

var escape struct {
	never bool
	to    unsafe.Pointer
}

// address forces p's target onto the heap, since a goroutine's stack can move.
func address(p unsafe.Pointer) uintptr {
	if escape.never {
		escape.to = p
	}
	return uintptr(p)
}

// CString returns text with a terminating zero.
func CString(text string) *byte { return &append([]byte(text), 0)[0] }

// Result is a command's status. Negative values are failures.
type Result int32

var resultNames = map[Result]string{
	-1: "out of host memory", -2: "out of GPU memory", -3: "initialisation failed", -4: "the device was lost",
	-5: "memory could not be mapped", -6: "a layer is missing", -7: "an extension is missing",
	-8: "a feature is missing", -9: "no compatible driver",
}

func (r Result) Error() string {
	if name, ok := resultNames[r]; ok {
		return name
	}
	return fmt.Sprintf("Vulkan error %d", int32(r))
}

// ErrOutOfMemory is matched by both of Vulkan's results for that.
var ErrOutOfMemory = errors.New("out of GPU memory")

// Is lets errors.Is find ErrOutOfMemory.
func (r Result) Is(target error) bool {
	const outOfHostMemory, outOfDeviceMemory = -1, -2
	return target == ErrOutOfMemory && (r == outOfHostMemory || r == outOfDeviceMemory)
}

// Err returns nil, or the failure along with what was being done.
func (r Result) Err(doing string) error {
	if r >= 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, r)
}
