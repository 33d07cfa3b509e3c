package main

import (
	"errors"
	"image"
	"image/png"
	"log/slog"
	"os"
	"testing"
	"time"

	"edged/agent"
	"edged/client"
	"edged/internal/testenv"
)

func TestMasksAndKeypointsAreServedPrintedAndDrawn(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for name, file := range map[string]string{"segment": "deeplabv3_mnv2_dm05_pascal_quant.tflite", "pose": "movenet_single_pose_lightning_ptq.tflite"} {
		folder := "models/" + name
		if err := errors.Join(
			os.MkdirAll(folder, 0o700),
			os.Symlink(testenv.Shared(t, "tflite/"+file), folder+"/m.tflite"),
			os.WriteFile(folder+"/model.toml", []byte("name='"+name+"'\nversion='1'\ntask='"+name+"'\nvariant.file='m.tflite'"), 0o600),
		); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(testenv.Shared(t, "images/astronaut.png"), "photo.png"); err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() {
		stopped <- agent.Serve(t.Context(), agent.Options{ConfigFile: os.DevNull, StateDir: "state", Socket: "s", Backend: "cpu",
			SysfsRoot: dir, ModelsDir: "models", Log: slog.New(slog.DiscardHandler)})
	}()
	t.Cleanup(func() { <-stopped })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		status, err := client.New("s").Status(t.Context())
		if err == nil && status.Ready {
			break
		}
	}

	const onlyThePerson, nose = `\n1.0000  15  [^\n]*, with a mask of 11\d{4} pixels\n$`, `person  .*\n  0\.\d+  nose  \(2[12]\d, 1[12]\d\)\n`
	replay(t, []transcript{
		{"infer --socket s segment photo.png --classes 15,16", 0, `on cpu` + onlyThePerson},
		{"infer --socket s segment photo.png --json", 0, `"mask": {\s+"size": \[\s+512,\s+512\s+],\s+"counts": "`},
		{"infer --socket s segment photo.png --classes person", 1, `it has no labels`},
		{"infer --socket s pose photo.png", 0, nose},
		{"run models/segment photo.png --backend cpu --classes 15 --draw mask.png", 0, onlyThePerson},
		{"run models/pose photo.png --backend cpu --draw pose.png", 0, nose},
	})
	photo := readPNG(t, "photo.png")
	face, wall := image.Rect(210, 110, 240, 135), image.Rect(470, 50, 500, 150)
	for _, drawing := range []string{"mask.png", "pose.png"} {
		drawn := readPNG(t, drawing)
		if !differ(drawn, photo, face) || differ(drawn, photo, wall) {
			t.Errorf("%s is not drawn on at the face, or is drawn on where nothing was found", drawing)
		}
	}
}

func differ(a, b image.Image, area image.Rectangle) bool {
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			if a.At(x, y) != b.At(x, y) {
				return true
			}
		}
	}
	return false
}

func readPNG(t *testing.T, path string) image.Image {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	decoded, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}
