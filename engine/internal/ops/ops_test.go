package ops_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

var (
	numbers  = []int{0, 1, 1, 1, 2, 2, 3, 4, -1, -2, 7, math.MaxInt64, math.MinInt64, 1 << 31}
	types    = []tensor.Type{tensor.Float32, tensor.Float32, tensor.Float32, tensor.Int64, tensor.Uint8, tensor.Bool}
	intAttrs = []string{"axis", "group", "to", "k", "blocksize", "size", "num_groups", "batch_dims", "block_size", "keepdims", "layout", "transB", "ceil_mode", "antialias", "training_mode",
		"num_heads", "q_num_heads", "kv_num_heads", "rotary_embedding_dim", "interleaved", "is_causal", "onesided", "inverse", "output_height", "sampling_ratio"}
	listAttrs  = []string{"axes", "pads", "strides", "dilations", "kernel_shape", "perm", "split", "output_shape", "output_padding", "starts", "ends"}
	textAttrs  = []string{"mode", "auto_pad", "direction", "reduction", "coordinate_transformation_mode", "padding_mode", "equation"}
	textValues = []string{"linear", "cubic", "reflect", "SAME_UPPER", "bidirectional", "add", "align_corners", "tf_crop_and_resize", "reflection",
		"ii->i", "...i,...i", "ij,jk->ki"}
)

func oneOf[T any](r *rand.Rand, items []T) T { return items[r.IntN(len(items))] }

// recklessNode has inputs and attributes that mostly make no sense. All its inputs are constants, so lowering it runs it too.
func recklessNode(r *rand.Rand, op string) *graph.Node {
	n := &graph.Node{Op: op, Opset: 7 + r.IntN(16), Attrs: graph.Attrs{}}
	list := func() (l []int) {
		for range r.IntN(5) {
			l = append(l, oneOf(r, numbers))
		}
		return l
	}
	for range r.IntN(4) {
		n.Attrs[oneOf(r, intAttrs)], n.Attrs[oneOf(r, listAttrs)], n.Attrs[oneOf(r, textAttrs)] = oneOf(r, numbers), list(), oneOf(r, textValues)
	}
	rank, size := r.IntN(5), r.IntN(4)
	for range r.IntN(4) + r.IntN(2)*r.IntN(7) {
		var shape tensor.Shape
		for range oneOf(r, []int{rank, rank, 0, 1, r.IntN(5)}) {
			shape = append(shape, oneOf(r, []int{size, size, 1, r.IntN(5)}))
		}
		content := tensor.New(tensor.Int64, shape)
		for i := range content.Int64s() {
			content.Int64s()[i] = int64(oneOf(r, numbers))
		}
		n.Inputs = append(n.Inputs, oneOf(r, []*graph.Value{{Tensor: content.As(oneOf(r, types))}, {Tensor: content.As(tensor.Float32)}}))
		if r.IntN(12) == 0 {
			n.Inputs[len(n.Inputs)-1] = nil
		}
	}
	for range 1 + r.IntN(2)*r.IntN(3) {
		n.Outputs = append(n.Outputs, &graph.Value{})
	}
	return n
}

func FuzzOperators(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		for _, op := range ops.Names() {
			for range 20 {
				n := recklessNode(r, op)
				if ops.Check(n) != nil {
					continue
				}
				outputs, _ := (&ops.Builder{Budget: 1 << 20}).Lower(n)
				for _, v := range outputs {
					if !v.IsConstant() || len(v.Data) != v.Bytes() {
						t.Fatalf("%v gave %s%v in %d bytes", n, v.Type, v.Shape, len(v.Data))
					}
				}
			}
		}
	})
}
