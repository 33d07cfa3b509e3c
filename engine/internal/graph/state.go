package graph

import "golang.org/x/sys/unix"

// Home is the back end that holds a State.
type Home int

// The homes.
const (
	Unplaced Home = iota
	OnCPU
	OnAccelerator
)

// State is memory that one run leaves for the next, such as a KV cache.
// The first axis of its value counts sequences, each of which has its own part.
//
// A node changes it in place, and gives a new value with the same State, so that readers come after writers.
type State struct {
	Bytes int
	// CanTruncate says that a sequence can go back to any earlier length, as in a KV cache.
	// State that sums a sequence up, as a recurrent layer's does, can only start again.
	CanTruncate bool
	// Home is set by the first plan that uses the state. It never moves, since no back end can read another's copy.
	Home Home
	// Host is the CPU's copy, from Reserve until Release.
	Host []byte
}

// Reserve maps the CPU's copy, which takes no memory until it is written.
func (s *State) Reserve() (err error) {
	s.Host, err = unix.Mmap(-1, 0, s.Bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err
}

// Release frees the CPU's copy, if there is one.
func (s *State) Release() {
	if s.Host != nil {
		_ = unix.Munmap(s.Host) // it fails only for what is not mapped
	}
	s.Host = nil
}

// State returns the state that the node reads or writes, or nil. No node has more than one.
func (n *Node) State() *State {
	for _, v := range n.Inputs {
		if v != nil && v.State != nil {
			return v.State
		}
	}
	return nil
}
