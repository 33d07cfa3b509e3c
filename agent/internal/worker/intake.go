package worker

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// intakeBytes holds a 640×640 fp32 image. Pages that no request has reached take no memory.
const intakeBytes = 8 << 20

// intake is memory that a request can be received into, so that its tensors reach the worker with no copy.
// It outlives each worker, and workers map it read-only, so a request can be tried again after a crash.
type intake struct {
	file   *os.File
	mapped []byte

	mu           sync.Mutex
	lent, closed bool
}

func newIntake() (*intake, error) {
	memory, err := newShared()
	if err != nil {
		return nil, err
	}
	if err := memory.remap(intakeBytes); err != nil {
		return nil, errors.Join(err, memory.file.Close())
	}
	return &intake{file: memory.file, mapped: memory.mapped}, nil
}

// mappedIntake is the worker's side.
var mappedIntake = sync.OnceValues(func() ([]byte, error) {
	mapped, err := unix.Mmap(intakeFD, 0, intakeBytes, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map shared memory: %w", err)
	}
	return mapped, nil
})

// Intake lends memory for a request whose tensors begin that far into it. It returns nil if
// the request is too large, or another has the memory. Nothing may use it after done.
func (s *Supervisor) Intake(size, tensorsAt int) (buffer []byte, done func()) {
	in, skip := s.spec.intake, -tensorsAt&(tensorAlignment-1)
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.lent || in.closed || size > intakeBytes-skip {
		return nil, nil
	}
	in.lent = true
	return in.mapped[skip:][:size:size], func() { in.change(&in.lent, false) }
}

func (in *intake) close() { in.change(&in.closed, true) }

// change frees the memory once it is closed and no request has it.
func (in *intake) change(flag *bool, to bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if *flag == to {
		return
	}
	*flag = to
	if in.closed && !in.lent {
		(&shared{in.file, in.mapped}).close()
	}
}

// locate finds a tensor's data in the intake, if it lies there and is aligned.
func (in *intake) locate(data []byte) (offset int, found bool) {
	if in == nil || len(data) == 0 {
		return 0, false
	}
	from := uintptr(unsafe.Pointer(&data[0])) - uintptr(unsafe.Pointer(unsafe.SliceData(in.mapped)))
	return int(from), from < intakeBytes && from%tensorAlignment == 0
}
