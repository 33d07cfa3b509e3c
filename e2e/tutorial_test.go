package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"edged/internal/testenv"
)

// observe goes before the tutorial's last step. On a busy machine the report may take longer than the tutorial sleeps.
const observe = `
for _ in $(seq 60); do
  edgectl devices --json >devices.json
  [ "$(grep -cE '"variant": ?"model"' devices.json)" = 1 ] && break
  edged status --socket porch/sock | grep -q 'is no lighter on this device' && break
  sleep 1
done
edged status --socket porch/sock >status.txt
jobs -r >jobs.txt
`

func TestTheTutorial(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "models/resnet18/input.npy") // so the hub's model is to be had
	exporter := filepath.Join(filepath.Dir(testenv.Tool(t, "python")), "cpu-pytorch", "bin")
	dir, err := os.MkdirTemp("", "tutorial")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	writeCrops(t, filepath.Join(dir, "photos"))
	write(t, filepath.Join(dir, "photo.jpg"), read(t, testenv.Shared(t, "images/chelsea.png")))

	var steps []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(read(t, filepath.Join(testenv.Root(), "docs/tutorial.md")), -1) {
		steps = append(steps, string(block[1]))
	}
	last := len(steps) - 1
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-ec", strings.Join(steps[:last], "")+observe+steps[last])
	var output bytes.Buffer
	shell.Dir, shell.Stdout, shell.Stderr, shell.WaitDelay, shell.SysProcAttr = dir, &output, &output, 10*time.Second, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = append(os.Environ(), "OMP_NUM_THREADS=1", "PATH="+strings.Join([]string{binDir, exporter, testenv.Tool(t, "python/bin"), os.Getenv("PATH")}, ":"))
	must(t, shell.Start())
	defer func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }() // whatever a failed step left running
	if err := shell.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	t.Log(&output)

	var devices []listing
	must(t, json.Unmarshal(read(t, filepath.Join(dir, "devices.json")), &devices))
	// On a busy machine the governor may time the two variants alike. It must then pace the first.
	skipped := regexp.MustCompile(`(?s)pacing requests.*is no lighter on this device`).Match(read(t, filepath.Join(dir, "status.txt")))
	for _, d := range devices {
		hot := d.Name == "porch"
		if steppedDown := d.Models[0].Variant != "model"; steppedDown != hot && (!hot || !skipped) {
			t.Errorf("%s serves %s", d.Name, d.Models[0].Variant)
		}
	}
	answers, status, jobs := read(t, filepath.Join(dir, "answers.log")), read(t, filepath.Join(dir, "status.txt")), read(t, filepath.Join(dir, "jobs.txt"))
	if len(devices) != 2 || !bytes.Contains(answers, []byte(" cat")) || !bytes.Contains(status, []byte("80")) || !bytes.Contains(jobs, []byte("edged infer")) {
		t.Errorf("want two devices, a cat, the heat in the status, and the camera still running; got %d and\n%.400s\n%s\n%s", len(devices), answers, status, jobs)
	}
}

// writeCrops stands in for the reader's photographs.
func writeCrops(t *testing.T, dir string) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"astronaut.png", "chelsea.png", "rocket.jpg"} {
		photo, _, err := image.Decode(bytes.NewReader(read(t, testenv.Shared(t, "images/"+name))))
		must(t, err)
		for i := range 8 {
			size := photo.Bounds().Size()
			margin := func() image.Point { return image.Pt(random.IntN(size.X/8), random.IntN(size.Y/8)) }
			var file bytes.Buffer
			must(t, jpeg.Encode(&file, photo.(interface {
				SubImage(image.Rectangle) image.Image
			}).SubImage(image.Rectangle{Min: margin(), Max: size.Sub(margin())}), nil))
			write(t, filepath.Join(dir, fmt.Sprint(i, name, ".jpg")), file.Bytes())
		}
	}
}
