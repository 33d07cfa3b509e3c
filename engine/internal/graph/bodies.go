package graph

// MaxNesting is how deep bodies may lie within bodies.
const MaxNesting = 16

// If returns a node that runs one of two graphs, by a condition that holds one element.
//
// This is how a reader builds control flow. A body is a closed Graph: its nodes read only its own Inputs, each
// other's outputs, and constants. Whatever else it needs from the graph around it is an argument, which stands among
// the node's Inputs, and at the same place from the end among each body's Inputs. Both branches take every argument,
// and give as many outputs as the node has. A body's ports need no type or shape, and no two graphs share a value
// that is not a constant. The reader refuses bodies that nest beyond MaxNesting.
func If(name string, condition *Value, arguments, outputs []*Value, then, otherwise *Graph) *Node {
	return &Node{
		Name:     name,
		Op:       "If",
		Opset:    13,
		Inputs:   append([]*Value{condition}, arguments...),
		Outputs:  outputs,
		Bodies:   []*Graph{then, otherwise},
		Captures: len(arguments),
	}
}

// OwnInputs returns the inputs that the operator defines, without those that its bodies capture.
func (n *Node) OwnInputs() []*Value { return n.Inputs[:len(n.Inputs)-n.Captures] }

// AllNodes lists the nodes, each followed by those of its bodies.
func (g *Graph) AllNodes() []*Node {
	nodes := make([]*Node, 0, len(g.Nodes))
	for _, n := range g.Nodes {
		nodes = append(nodes, n)
		for _, body := range n.Bodies {
			nodes = append(nodes, body.AllNodes()...)
		}
	}
	return nodes
}
