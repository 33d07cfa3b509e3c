package main

import (
	"bytes"
	"errors"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"edged/internal/cli"
	"edged/internal/npy"
	"edged/internal/testenv"
)

// transcript is a command line, with the exit code and a pattern of the output that it must give.
type transcript struct {
	line string
	code int
	want string
}

func replay(t *testing.T, transcripts []transcript) {
	t.Helper()
	for _, c := range transcripts {
		var out strings.Builder
		root := rootCommand()
		root.SetArgs(strings.Fields(c.line))
		root.SetOut(&out)
		root.SetErr(&out)
		if code := cli.Run(root); code != c.code || !regexp.MustCompile(c.want).MatchString(out.String()) {
			t.Errorf("edged %s: exit code %d and\n%s\nwant %d and %s", c.line, code, &out, c.code, c.want)
		}
	}
}

func TestCommandsThatLoadAModelThemselves(t *testing.T) {
	model, err := os.ReadFile(testenv.SmallModel())
	t.Chdir(t.TempDir())
	if err := errors.Join(err,
		os.WriteFile("m.onnx", model, 0o600),
		os.WriteFile("cut.onnx", model[:len(model)/2], 0o600),
		os.WriteFile("odd.onnx", bytes.ReplaceAll(model, []byte("\x22\x04Relu"), []byte("\x22\x04Zork")), 0o600),
		npy.WriteFile("x.npy", npy.Array{Type: "float32", Shape: []int{1, 3, 32, 32}, Data: make([]byte, 4*3*32*32)}),
		npy.WriteFile("wide.npy", npy.Array{Type: "float64", Shape: []int{1, 3, 32, 32}, Data: make([]byte, 8*3*32*32)}),
	); err != nil {
		t.Fatal(err)
	}
	replay(t, []transcript{
		{"run m.onnx --input image=x.npy --out a/b --backend CPU", 0, `on cpu in fp32(?s:.*)a/b/0.npy: logits, float32 \[1 6\]`},
		{"run m.onnx --input x.npy --out a --backend cpu", 0, `a/0.npy`},
		{"bench m.onnx --backend cpu --runs 3 --json", 0, `"backend":"cpu","device":"\w.*"runs":3,.*"median_ms":\d`},
		{"run m.onnx --out o --backend cpu", 1, `add --input image=FILE.npy`},
		{"run m.onnx --input pixels=x.npy --out o --backend cpu", 1, `no input "pixels".*\["image"\]`},
		{"run m.onnx --input image=wide.npy --out o --backend cpu", 1, `is float64.*takes float32`},
		{"run m.onnx --input image=m.onnx --out o", 1, `not a .npy file`},
		{"run absent.onnx --out o --backend cpu", 1, `absent.onnx: no such file`},
		{"run cut.onnx --input image=x.npy --out o --backend cpu", 1, `cut.onnx: truncated`},
		{"run odd.onnx --input image=x.npy --out o --backend cpu", 3, `operator Zork`},
		{"run m.onnx --input image=x.npy", 2, `add --out`},
		{"run m.onnx --input image=x.npy --input image=x.npy --out o", 2, `each input once`},
		{"run m.onnx x.npy --out o", 2, `only one of`},
		{"run m.onnx --draw o", 2, `needs an image`},
		{"run m.onnx --out o --precision int4", 2, `auto, fp32, fp16`},
	})
	if logits, err := npy.ReadFile("a/b/0.npy"); err != nil || !slices.Equal(logits.Shape, []int{1, 6}) {
		t.Errorf("got %v, %v", logits, err)
	}
	if _, err := os.Stat("o"); err == nil {
		t.Error("a failed run left an output folder")
	}
}

func TestRunAnswersImagesAsTheDaemonWould(t *testing.T) {
	release := filepath.Dir(testenv.SmallModel())
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Symlink(release, "shapes"), os.Symlink(filepath.Join(testenv.Root(), "examples/ring.png"), "ring.png")); err != nil {
		t.Fatal(err)
	}
	replay(t, []transcript{
		{"run shapes ring.png --backend cpu", 0, `^Ran large on cpu.*\n[01]\.\d+  ring\n`},
		{"run shapes/model.toml ring.png --variant small --json --backend cpu", 0, `"variant": "small"(?s:.*)"label": "ring"`},
		{"run shapes/small.onnx --input image=ring.png --out o --backend cpu", 0, `^Ran small on cpu.*\n.*ring\n`},
		{"run shapes ring.png --variant tiny", 2, `choose from large, small`},
		{"run shapes ring.png --draw ring.png", 2, `overwrite`},
		{"run shapes ring.png --draw b.png", 1, `has the task "classify"`},
		{"run shapes shapes/labels.txt --backend cpu", 1, `no JPEG, PNG or WebP`},
		{"run shapes --text ring --backend cpu", 1, `takes an image`},
	})
	if _, err := npy.ReadFile("o/0.npy"); err != nil {
		t.Error(err)
	}
}

func TestRunDrawsTheBoxesOfABareModel(t *testing.T) {
	model, photo := testenv.Shared(t, "models/ultraface-slim-320.onnx"), testenv.Shared(t, "images/astronaut.png")
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Symlink(model, "faces.onnx"), os.Symlink(photo, "a.png")); err != nil {
		t.Fatal(err)
	}
	replay(t, []transcript{{"run faces.onnx a.png --draw boxes.png --backend cpu", 0, `guessed(?s:.*)\n(1.0000|0.999\d)  1  \(178, 62\) to \(273, 173\)\n`}})
	file, _ := os.ReadFile("boxes.png")
	drawn, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	if ink := drawn.At(179, 120); drawn.Bounds().Dx() != 512 || ink != drawn.At(272, 100) || ink == drawn.At(220, 120) {
		t.Errorf("no box is drawn around the face: its edges are %v and %v", ink, drawn.At(272, 100))
	}
}
