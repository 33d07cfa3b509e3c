package dispatch

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Probes is a plan whose steps show a device's floors: one that does nothing, one that
// only moves memory, one of plain arithmetic, and one of matrix products if the target has them.
func Probes(t Target) *Plan {
	b := &builder{Target: t, node: &graph.Node{}}
	elements, rounds := min(1<<25, t.MaxBufferBytes/4, t.Cores<<18), 64
	if t.Emulated {
		elements, rounds = 1<<20, 1
	}
	for _, count := range []int{4, elements} {
		b.copyTo(b.create(tensor.Shape{count}, noAxis, false), b.create(tensor.Shape{count}, noAxis, false))
	}
	probe := func(k Kernel, rounds, perRound int) {
		k.Threads, k.Workgroups = workgroupSize, 32*t.Cores
		if k.set(0, rounds); k.SubgroupSize != 0 {
			k.setMatrix(t.Matrix.Shape)
		}
		b.add(&Step{Kernel: k, Buffers: []*Buffer{b.newBuffer(4), b.newBuffer(4)}, FLOPs: 2 * float64(k.Workgroups*rounds) * float64(perRound)})
	}
	probe(Kernel{Shader: "peak"}, rounds, 256*workgroupSize)
	if u := t.Matrix; u != nil && workgroupSize/u.SubgroupSize <= u.MaxSubgroups {
		probe(Kernel{Shader: "peak_matrix", SubgroupSize: u.SubgroupSize}, 2*rounds, 4*u.Shape.Volume()*workgroupSize/u.SubgroupSize)
	}
	return &b.plan
}
