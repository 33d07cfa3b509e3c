package e2e

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"edged/client"
	"edged/engine"
)

func TestAVariantOfTwoFilesIsPushedAndEachEntryAnswers(t *testing.T) {
	dir := ladder(t, "1", nil)
	write(t, filepath.Join(dir, "model.toml"), []byte(`name = "faces"
version = "1"

[[variant]]
name = "both"
files = { careful = "rfb.onnx", quick = "slim.onnx" }
`))
	c := newController(t)
	b := newBoard(t, c, "pi-1")
	c.ctl("push", dir, "--wait").want(0)
	annexes, _ := filepath.Glob(filepath.Join(b.state, "ota/releases/*/annex"))
	if len(annexes) != 1 || bytes.Count(read(t, annexes[0]), []byte(`"outputs":[`)) != 2 {
		t.Errorf("the device holds no self-test for each file in %q", annexes)
	}

	daemon := client.New(filepath.Join(b.dir, "sock"))
	defer daemon.Close()
	shape := []int{1, 3, 240, 320}
	inputs := []client.Tensor{{Name: "input", Datatype: "FP32", Shape: shape, Data: b.input}}
	for entry, file := range map[string]string{"careful": "rfb.onnx", "quick": "slim.onnx"} {
		model, err := engine.Open(filepath.Join(dir, file), engine.Options{Backend: "cpu"})
		must(t, err)
		want, err := model.Run([]engine.Tensor{{Type: engine.Float32, Shape: shape, Data: b.input}})
		must(t, err)
		got, err := daemon.Infer(t.Context(), "faces:"+entry, inputs)
		must(t, err)
		if got.Variant != "both" || !bytes.Equal(got.Outputs[0].Data, want[0].Data) {
			t.Errorf("faces:%s answered, on %s, other than %s does", entry, got.Backend, file)
		}
		model.Close()
	}
	if _, err := daemon.Infer(t.Context(), "faces", inputs); err == nil || !strings.Contains(err.Error(), "faces:careful, faces:quick") {
		t.Errorf("with no entry: got %v", err)
	}
}
