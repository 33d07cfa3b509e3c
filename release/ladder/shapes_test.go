package ladder

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/task"
)

func TestPosesMustKeepTheOrderOfKeypoints(t *testing.T) {
	moveNet := open(t, testenv.Shared(t, "tflite/movenet_single_pose_lightning_ptq.tflite"))
	// The second variant reads the first's outputs again, since the views come in the same order.
	var recorded [][]byte
	best := moveNet
	best.Run = func(ctx context.Context, call task.Call) ([]engine.Tensor, error) {
		outputs, err := moveNet.Run(ctx, call)
		if err == nil {
			recorded = append(recorded, slices.Clone(outputs[0].Data))
		}
		return outputs, err
	}
	const jointBytes, leftEye, rightEye = 3 * 4, 1, 2
	withEyes := func(left, right int) task.Model {
		other := moveNet
		other.Run = func(context.Context, task.Call) ([]engine.Tensor, error) {
			joints := slices.Collect(slices.Chunk(recorded[0], jointBytes))
			recorded = recorded[1:]
			joints[leftEye], joints[rightEye] = joints[left], joints[right]
			return []engine.Tensor{{Type: engine.Float32, Shape: []int{1, 1, 17, 3}, Data: slices.Concat(joints...)}}, nil
		}
		return other
	}
	poses := release{settings: "task = 'pose'"}
	poses.expect(t, "alike", "", best, withEyes(leftEye, rightEye))
	poses.expect(t, "mirrored", `"right_eye" in the place of "left_eye"`, best, withEyes(rightEye, leftEye))
}

// segmenter is a YOLO of two classes and two prototypes, in whose every row the scores and weights follow four pixels.
// order says which of those four goes in each column.
func segmenter(order [4]int) task.Model {
	const rows, side = 84, 64
	floats := func(values []float32, shape ...int) engine.Tensor {
		data, _ := binary.Append(nil, binary.LittleEndian, values) // floats always encode
		return engine.Tensor{Type: engine.Float32, Shape: shape, Data: data}
	}
	run := func(_ context.Context, call task.Call) ([]engine.Tensor, error) {
		table := slices.Repeat([]float32{side / 2}, 4*rows)
		for _, source := range order {
			for row := range rows {
				pixel := (row*131 + source*1009) * (source + 1) % (side * side)
				table = append(table, 0.3*math.Float32frombits(binary.LittleEndian.Uint32(call.Inputs[0].Data[4*pixel:])))
			}
		}
		return []engine.Tensor{floats(table, 1, 8, rows), floats(slices.Repeat([]float32{1}, 2*4*4), 1, 2, 4, 4)}, nil
	}
	return task.Model{Inputs: []engine.Port{{Type: engine.Float32, Shape: []int{1, 3, side, side}}}, Outputs: []engine.Port{{Name: "a"}, {Name: "b"}}, Run: run}
}

func TestSegmentersMayOrderTheirPrototypesButNotTheirClasses(t *testing.T) {
	masks := release{settings: "task = 'segment'"}
	best := segmenter([4]int{0, 1, 2, 3})
	masks.expect(t, "prototypes", "", best, segmenter([4]int{0, 1, 3, 2}))
	masks.expect(t, "classes", "class 4 in the place of class 5", best, segmenter([4]int{1, 0, 2, 3}))

	semantic := best
	semantic.Run = func(context.Context, task.Call) ([]engine.Tensor, error) {
		return []engine.Tensor{{Type: engine.Uint8, Shape: []int{1, 2, 2}, Data: make([]byte, 4)}}, nil
	}
	masks.expect(t, "another kind", "gives a mask for each class, but variant a gives a mask for each thing", best, semantic)
}
