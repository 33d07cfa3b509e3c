package tflite_test

import (
	"testing"

	"edged/engine/internal/enginetest"
)

func TestRealFilesMatchLiteRT(t *testing.T) {
	enginetest.TFLiteFiles(t, nil, enginetest.ToleranceFP32, "files/*", "inner/*")
}

func TestEachOperatorMatchesLiteRT(t *testing.T) {
	enginetest.TFLiteOperators(t, nil, enginetest.EachWithin(1e-4, 1e-5))
}
