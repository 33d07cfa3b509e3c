package e2e

import (
	"bytes"
	"image/png"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"edged/client"
	"edged/internal/testenv"
)

func TestTheExamplesRun(t *testing.T) {
	t.Parallel()
	python, dir, examples := testenv.Tool(t, "clients/bin/python"), t.TempDir(), filepath.Join(testenv.Root(), "examples")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	socket, ring := filepath.Join(dir, "s"), filepath.Join(examples, "ring.png")
	start(t, "edged", "serve", "--models-dir", filepath.Dir(testenv.SmallModel()), "--socket", socket, "--state-dir", dir,
		"--config", "/dev/null", "--backend", "cpu", "--sysfs-root", dir, "--listen", free.Addr().String())
	within(t, patience, "the model serves", func() bool { return client.New(socket).Ready(t.Context(), "shapes") == nil })

	picture, err := png.Decode(bytes.NewReader(read(t, ring)))
	must(t, err)
	var frame []byte
	size := picture.Bounds().Size()
	for i := range size.X * size.Y {
		r, g, b, _ := picture.At(i%size.X, i/size.X).RGBA()
		frame = append(frame, byte(r>>8), byte(g>>8), byte(b>>8))
	}
	for want, command := range map[string][]string{
		`'ring'`:        {python, "classify.py", "--socket", socket, "shapes", ring},
		`logits [[`:     {python, "tensors.py", "--address", free.Addr().String(), "--token-file", filepath.Join(dir, "api-token"), "shapes"},
		`large: "ring"`: {"go", "run", "./camera", "-socket", socket, "-width", strconv.Itoa(size.X), "-height", strconv.Itoa(size.Y), "shapes"},
	} {
		example := exec.Command(command[0], command[1:]...)
		example.Dir, example.Stdin = examples, bytes.NewReader(bytes.Repeat(frame, 3))
		if out, err := example.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v\n%s", example, err, out)
		}
	}
}
