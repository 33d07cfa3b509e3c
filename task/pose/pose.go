// Package pose finds things with their key points, such as people and their joints.
package pose

import (
	"context"

	"edged/release/manifest"
	"edged/task"
	"edged/task/detect"
	"edged/task/media/picture"
)

// Load implements task.Load.
func Load(m *manifest.Manifest, dir string) (task.Fit, error) {
	return detect.LoadWith(m, dir, func(ctx context.Context, f *detect.Fitting) (task.Task, error) {
		head := f.Settings.Head
		if head == manifest.HeadMoveNet || head == manifest.Auto && findMoveNet(f) != "" {
			return newMoveNet(ctx, f)
		}
		tail, err := yoloTail(f)
		if err != nil {
			return f.Refuse(err)
		}
		return f.Detector(ctx, tail)
	})
}

// cocoKeypoints are the joints of a person in COCO, which nearly every model of 17 key points is trained on.
func cocoKeypoints() []string {
	return []string{
		"nose", "left_eye", "right_eye", "left_ear", "right_ear", "left_shoulder", "right_shoulder", "left_elbow", "right_elbow",
		"left_wrist", "right_wrist", "left_hip", "right_hip", "left_knee", "right_knee", "left_ankle", "right_ankle",
	}
}

// place takes a key point from the frame to the image. One that lies beyond what the model saw goes to the edge of that.
func place(name string, x, y, score float64, framed picture.Framed) task.Keypoint {
	x, y = framed.ToImage(x, y)
	seen := framed.Region
	return task.Keypoint{
		Name:  name,
		X:     float32(min(max(x, float64(seen.Min.X)), float64(seen.Max.X))),
		Y:     float32(min(max(y, float64(seen.Min.Y)), float64(seen.Max.Y))),
		Score: float32(score),
	}
}
