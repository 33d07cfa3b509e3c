// Package tflite recognises TensorFlow Lite files, so that their refusal can say what to do.
package tflite

import "errors"

// Matches reports whether a file starts as a TFLite model does: with a FlatBuffer's small offset, and then its identifier.
func Matches(head []byte) bool { return len(head) >= 8 && string(head[2:8]) == "\x00\x00TFL3" }

// ErrNotRead matches errors.ErrUnsupported.
var ErrNotRead error = notRead{}

type notRead struct{}

func (notRead) Error() string {
	return "a TFLite model, which edged does not read: convert it to ONNX with " +
		"'python -m tf2onnx.convert --tflite MODEL.tflite --output MODEL.onnx', after 'pip install tf2onnx tensorflow'"
}

func (notRead) Is(target error) bool { return target == errors.ErrUnsupported }
