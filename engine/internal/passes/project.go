package passes

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// fuser is a web that also knows how often each value is read.
type fuser struct {
	*web
	uses map[value]int
}

// fuseProjections has each product by weights in blocks do the work around it too,
// which leaves a decoder's layer as five kernels. What it does not recognise runs as it is.
func fuseProjections(g *graph.Graph) {
	uses := g.Uses()
	everyNode(func(w *web, n *graph.Node) {
		f := fuser{w, uses}
		switch k := n.Kernel.(type) {
		case ops.Project:
			f.takeNorm(n, k)
			f.takeLastRows(n)
		case ops.Elementwise:
			f.scaleEmbedding(n, k)
			f.gate(n, k)
			f.addResidual(n, k)
		case ops.Attention:
			f.prepareHeads(n, k)
		}
	})(g)
}

// soleMaker returns the node that makes v, if its kernel is a K and nothing else reads v.
func soleMaker[K graph.Kernel](f fuser, v value) (kernel K, n *graph.Node) {
	n = f.makers[v]
	if n == nil || f.uses[v] != 1 {
		return kernel, nil
	}
	kernel, ok := n.Kernel.(K)
	if !ok {
		return kernel, nil
	}
	return kernel, n
}

// plainProjection returns the node that makes v, if that is one product with nothing after it but a bias.
func (f fuser) plainProjection(v value) (ops.Project, *graph.Node) {
	k, n := soleMaker[ops.Project](f, v)
	if n == nil || k.Gate != 0 || n.Inputs[ops.ProjectOther] != nil || len(n.Inputs) != ops.ProjectMatrices+1 {
		return k, nil
	}
	return k, n
}

// rmsNorm returns the argument and the gain of the norm that makes v, or nil if v is made otherwise.
func (f fuser) rmsNorm(v value) (norm ops.Norm, x, gain value) {
	norm, inputs := madeBy[ops.Norm](f.web, v)
	if len(inputs) != ops.NormScale+1 || norm.Centred {
		return norm, nil, nil
	}
	return norm, inputs[ops.NormInput], inputs[ops.NormScale]
}

// become has n do what another node does, with these inputs.
func become(n, like *graph.Node, op string, kernel graph.Kernel, inputs []value) {
	n.Name = like.Label()
	n.Op = op
	n.Kernel = kernel
	n.Inputs = inputs
}

func (f fuser) takeNorm(n *graph.Node, k ops.Project) {
	n.Op = "Project"
	norm, x, gain := f.rmsNorm(n.Inputs[ops.ProjectInput])
	if x == nil || n.Inputs[ops.ProjectGain] != nil {
		return
	}
	k.Norm = norm
	n.Kernel = k
	n.Inputs[ops.ProjectInput] = x
	n.Inputs[ops.ProjectGain] = gain
}

// takeLastRows skips a slice of the last rows, since those are the ones that a Project reads.
func (f fuser) takeLastRows(n *graph.Node) {
	rows := n.Inputs[ops.ProjectInput]
	all, start := f.sliceOf(rows, 0)
	if all != nil && start+rows.Shape[0] == all.Shape[0] {
		n.Inputs[ops.ProjectInput] = all
	}
}

func (f fuser) scaleEmbedding(n *graph.Node, k ops.Elementwise) {
	if k.Op != ops.Copy || len(k.Then) != 1 || k.Then[0].Kind != ops.Affine || k.Then[0].B != 0 {
		return
	}
	if embed, lookup := soleMaker[ops.Embed](f, n.Inputs[0]); lookup != nil && embed.Scale == 1 {
		become(n, lookup, lookup.Op, ops.Embed{Scale: k.Then[0].A}, lookup.Inputs)
	}
}

// joinsAlike reports whether n only applies op to two tensors of one shape.
func joinsAlike(n *graph.Node, k ops.Elementwise, op ops.Operation) bool {
	return k.Op == op && len(k.Then) == 0 && n.Inputs[0].Shape.Equal(n.Inputs[1].Shape)
}

// gate finds activation(projection) * other.
func (f fuser) gate(n *graph.Node, k ops.Elementwise) {
	if !joinsAlike(n, k, ops.Mul) {
		return
	}
	for side, activated := range n.Inputs {
		for _, kind := range []ops.ActivationKind{ops.SiLU, ops.GeluTanh} {
			_, product := f.step(activated, kind)
			project, gating := f.plainProjection(product)
			if gating == nil || f.uses[activated] != 1 {
				continue
			}
			project.Gate = kind
			become(n, gating, "Project", project, f.gatedInputs(gating, n.Inputs[1-side]))
			return
		}
	}
}

// gatedInputs has one kernel make both factors, where their matrices are alike.
func (f fuser) gatedInputs(gating *graph.Node, other value) []value {
	_, gated := f.plainProjection(other)
	if gated != nil && readAlike(gating, gated) && gating.Inputs[ops.ProjectMatrices].Type == gated.Inputs[ops.ProjectMatrices].Type {
		return sideBySide(gating, gated)
	}
	inputs := slices.Clone(gating.Inputs)
	inputs[ops.ProjectOther] = other
	return inputs
}

// readAlike reports whether two plain projections normalise the same rows in the same way.
func readAlike(a, b *graph.Node) bool {
	return a.Kernel == b.Kernel && a.Outputs[0].Shape[0] == b.Outputs[0].Shape[0] &&
		a.Inputs[ops.ProjectInput] == b.Inputs[ops.ProjectInput] && a.Inputs[ops.ProjectGain] == b.Inputs[ops.ProjectGain]
}

// sideBySide returns the inputs of one Project that does the work of several plain ones, which read alike.
func sideBySide(parts ...*graph.Node) []value {
	inputs := slices.Clone(parts[0].Inputs[:ops.ProjectMatrices])
	for _, part := range parts {
		inputs = append(inputs, part.Inputs[ops.ProjectMatrices])
	}
	if !slices.ContainsFunc(parts, func(part *graph.Node) bool { return part.Inputs[ops.ProjectBias] != nil }) {
		return inputs
	}
	var biases []float32
	for _, part := range parts {
		if bias := part.Inputs[ops.ProjectBias]; bias != nil {
			biases = append(biases, bias.Floats()...)
		} else {
			biases = append(biases, make([]float32, part.Outputs[0].Shape[1])...)
		}
	}
	inputs[ops.ProjectBias] = constant(parts[0].Label()+"/bias", []int{len(biases)}, biases)
	return inputs
}

// addResidual finds residual + projection, and residual + norm(projection).
func (f fuser) addResidual(n *graph.Node, k ops.Elementwise) {
	if !joinsAlike(n, k, ops.Add) {
		return
	}
	for side, term := range slices.Backward(n.Inputs) {
		residual := n.Inputs[1-side]
		if project, product := f.plainProjection(term); product != nil {
			inputs := slices.Clone(product.Inputs)
			inputs[ops.ProjectOther] = residual
			become(n, product, "Project", project, inputs)
			return
		}
		norm, x, gain := f.rmsNorm(term)
		if _, product := f.plainProjection(x); product != nil && f.uses[term] == 1 && !residual.IsConstant() {
			normalising := f.makers[term]
			become(n, normalising, normalising.Op, norm, []value{ops.NormInput: x, ops.NormScale: gain, ops.NormResidual: residual})
			return
		}
	}
}
