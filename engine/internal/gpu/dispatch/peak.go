package dispatch

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Probes is a plan whose steps show a device's floors: one that does nothing, one that
// only moves memory, one of plain arithmetic, and one of matrix products if the target has them.
func Probes(t Target) *Plan {
	b := &builder{Target: t, node: &graph.Node{}}
	elements := min(1<<25, t.MaxBufferBytes/4, t.Cores<<18)
	if t.Emulated {
		elements = 1 << 20
	}
	for _, count := range []int{4, elements} {
		b.copyTo(b.create(tensor.Shape{count}, noAxis, false), b.create(tensor.Shape{count}, noAxis, false))
	}
	b.addPeaks(false)
	return &b.plan
}

// addPeaks adds a step of plain arithmetic, and one of matrix products if the target has them.
func (b *builder) addPeaks(varyOperands bool) {
	rounds := 64
	if b.Emulated {
		rounds = 1
	}
	probe := func(k Kernel, rounds, perRound int) {
		k.Workgroups = 32 * b.Cores
		k.set(0, rounds)
		if k.SubgroupSize != 0 {
			k.set(flag(varyOperands))
			k.setMatrix(b.Matrix.Shape)
		}
		b.add(&Step{Kernel: k, Buffers: []*Buffer{b.newBuffer(4), b.newBuffer(4)}, FLOPs: 2 * float64(k.Workgroups*rounds) * float64(perRound)})
	}
	probe(Kernel{Shader: "peak", Threads: workgroupSize}, rounds, 256*workgroupSize)
	if u := b.Matrix; u != nil {
		subgroups := min(ceilDiv(workgroupSize, u.SubgroupSize), u.MaxSubgroups)
		probe(Kernel{Shader: "peak_matrix", Threads: subgroups * u.SubgroupSize, SubgroupSize: u.SubgroupSize}, 2*rounds, 4*u.Shape.Volume()*subgroups)
	}
}

// MatrixProbes is a plan of three steps that show whether a target's matrix units are real: one of plain arithmetic,
// one of matrix products, and one product of matrices that hold the given element throughout.
func MatrixProbes(t Target, element int) *Plan {
	t.FixedSizes = false // or the compiler could work the product out itself
	b := &builder{Target: t, node: &graph.Node{}}
	b.addPeaks(true)
	k := Kernel{Shader: "sum_matrix", Threads: t.Matrix.SubgroupSize, SubgroupSize: t.Matrix.SubgroupSize, Workgroups: 1}
	k.setMatrix(t.Matrix.Shape)
	b.add(&Step{Kernel: k, Sizes: words(element), Buffers: []*Buffer{b.newBuffer(4), b.newBuffer(4)}})
	return &b.plan
}
