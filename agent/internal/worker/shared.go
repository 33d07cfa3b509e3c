package worker

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"edged/agent/internal/headroom"
	"edged/agent/internal/schedule"
	"edged/engine"
)

const (
	tensorAlignment = 64
	// headerBytes come before the tensors. See askToStop.
	headerBytes = tensorAlignment
)

var errOutside = errors.New("a tensor lies outside the shared memory")

// shared is memory that the daemon and a worker take turns to write. Either
// may grow it. Neither can shorten it, so a mapping never faults, but the daemon may empty it.
type shared struct {
	file   *os.File
	mapped []byte
}

// region locates a tensor in shared memory.
type region struct {
	Type         engine.DataType
	Shape        []int
	Offset, Size int
	InIntake     bool // instead
}

func newShared() (*shared, error) {
	fd, err := unix.MemfdCreate("edged-tensors", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("create shared memory: %w", err)
	}
	file := os.NewFile(uintptr(fd), "shared memory")
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK); err != nil {
		return nil, errors.Join(fmt.Errorf("seal shared memory: %w", err), file.Close())
	}
	return &shared{file: file}, nil
}

func arrange(start int, tensors []engine.Tensor, in *intake) []region {
	places := make([]region, len(tensors))
	for i, t := range tensors {
		if offset, found := in.locate(t.Data); found {
			places[i] = region{t.Type, t.Shape, offset, len(t.Data), true}
			continue
		}
		offset := (start + tensorAlignment - 1) &^ (tensorAlignment - 1)
		places[i] = region{t.Type, t.Shape, offset, len(t.Data), false}
		start = offset + len(t.Data)
	}
	return places
}

// write copies tensors in, from the offset start on, but for those that lie in the intake.
func (s *shared) write(what string, start int, tensors []engine.Tensor, in *intake) ([]region, error) {
	places := arrange(max(start, headerBytes), tensors, in)
	if end := extent(places); end > len(s.mapped) {
		if err := schedule.AdmitTensors(what, end-len(s.mapped)); err != nil {
			return nil, err
		}
		before := shared{mapped: s.mapped}
		defer before.unmap() // only after the copy, since an output may be a view of an input
		s.mapped = nil
		if err := s.remap(end); err != nil {
			return nil, err
		}
	}
	for i, t := range tensors {
		if !places[i].InIntake {
			copy(s.mapped[places[i].Offset:], t.Data)
		}
	}
	return places, nil
}

// view returns tensors that are valid until the next call on s.
func (s *shared) view(places []region, intake []byte) ([]engine.Tensor, error) {
	if extent(places) > len(s.mapped) {
		info, err := s.file.Stat()
		if err != nil || info.Size() < int64(extent(places)) {
			return nil, errors.Join(errOutside, err)
		}
		if err := s.remap(extent(places)); err != nil {
			return nil, err
		}
	}
	tensors := make([]engine.Tensor, len(places))
	for i, p := range places {
		memory := s.mapped
		if p.InIntake {
			memory = intake
		}
		if p.Offset < 0 || p.Size < 0 || p.Size > len(memory)-p.Offset {
			return nil, errOutside
		}
		tensors[i] = engine.Tensor{Type: p.Type, Shape: p.Shape, Data: memory[p.Offset:][:p.Size:p.Size]}
	}
	return tensors, nil
}

func extent(places []region) (end int) {
	for _, p := range places {
		if !p.InIntake {
			end = max(end, p.Offset+p.Size)
		}
	}
	return end
}

// remap maps that much of the file, first growing it if it must.
func (s *shared) remap(size int) error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	if int64(size) > info.Size() {
		if err := s.file.Truncate(int64(size)); err != nil {
			return err
		}
	}
	mapped, err := unix.Mmap(int(s.file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if errors.Is(err, unix.ENOMEM) {
		return &schedule.NoRoom{What: "the tensors", Need: int64(size), Spare: headroom.Spare(false)}
	}
	if err != nil {
		return fmt.Errorf("map shared memory: %w", err)
	}
	s.unmap()
	s.mapped = mapped
	return nil
}

// empty gives every page back, in both processes. They read as zeros afterwards.
func (s *shared) empty() {
	info, err := s.file.Stat()
	if err == nil { // otherwise the pages stay until the worker is replaced
		_ = unix.Fallocate(int(s.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, info.Size())
	}
	s.unmap()
}

func (s *shared) unmap() {
	if s.mapped != nil {
		_ = unix.Munmap(s.mapped) // fails only for an address that was never mapped
		s.mapped = nil
	}
}

func (s *shared) close() {
	s.unmap()
	_ = s.file.Close()
}
