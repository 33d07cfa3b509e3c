package e2e

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"golang.org/x/image/draw"

	"edged/internal/testenv"
)

const limitC = 70

// board is an 'edged serve' with a simulated thermal zone.
type board struct {
	daemon
	t          *testing.T
	dir, state string
	http       *http.Client
	input      []byte
}

func newBoard(t *testing.T, c *controller, name string) *board {
	b := enrolledBoard(t, c, name)
	b.serve()
	return b
}

// enrolledBoard has yet to serve.
func enrolledBoard(t *testing.T, c *controller, name string) *board {
	dir, err := os.MkdirTemp("", "board") // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	b := &board{t: t, dir: dir, state: c.enroll(name), input: astronaut(t)}
	b.http = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(dir, "sock"))
		}}}
	write(t, filepath.Join(dir, "edged.toml"), fmt.Appendf(nil, "[thermal]\nlimit_c = %d\n[telemetry]\ninterval = '1s'\n", limitC))
	write(t, filepath.Join(dir, "sys/class/thermal/thermal_zone0/type"), []byte("cpu-thermal\n"))
	b.setTemperature(45)
	return b
}

func (b *board) serve() {
	b.daemon = start(b.t, "edged", "serve", "--config", filepath.Join(b.dir, "edged.toml"), "--state-dir", b.state,
		"--socket", filepath.Join(b.dir, "sock"), "--sysfs-root", filepath.Join(b.dir, "sys"))
}

func (b *board) setTemperature(celsius int) {
	write(b.t, filepath.Join(b.dir, "sys/class/thermal/thermal_zone0/temp"), fmt.Appendf(nil, "%d000\n", celsius))
}

// ladder writes a release of the two UltraFace models, with change applied to the second.
func ladder(t *testing.T, version string, change func([]byte) []byte) string {
	dir := t.TempDir()
	slim := read(t, testenv.Shared(t, "models/ultraface-slim-320.onnx"))
	if change != nil {
		slim = change(slim)
	}
	write(t, filepath.Join(dir, "rfb.onnx"), read(t, testenv.Shared(t, "models/ultraface-rfb-320.onnx")))
	write(t, filepath.Join(dir, "slim.onnx"), slim)
	write(t, filepath.Join(dir, "model.toml"), fmt.Appendf(nil,
		"name = 'faces'\nversion = '%s'\n[[variant]]\nname = 'rfb'\nfile = 'rfb.onnx'\n[[variant]]\nname = 'slim'\nfile = 'slim.onnx'\n", version))
	return dir
}

// astronaut returns the photograph as UltraFace's input tensor.
func astronaut(t *testing.T) (tensor []byte) {
	photo, err := png.Decode(bytes.NewReader(read(t, testenv.Shared(t, "images/astronaut.png"))))
	must(t, err)
	small := image.NewRGBA(image.Rect(0, 0, 320, 240))
	draw.BiLinear.Scale(small, small.Rect, photo, photo.Bounds(), draw.Src, nil)
	for channel := range 3 {
		for i := channel; i < len(small.Pix); i += 4 {
			tensor = binary.LittleEndian.AppendUint32(tensor, math.Float32bits((float32(small.Pix[i])-127)/128))
		}
	}
	return tensor
}

// Where ONNX Runtime finds the face, in the 512×512 original.
var referenceBoxes = map[string][4]float64{"rfb": {179.6, 61.5, 267.9, 173.8}, "slim": {179.3, 62.0, 270.2, 173.9}}

// served says what answered a request.
type served struct{ version, variant string }

// findFace fails unless the device finds the face where the variant that answers should.
func (b *board) findFace() (served, error) {
	header := fmt.Sprintf(`{"inputs":[{"name":"input","shape":[1,3,240,320],"datatype":"FP32","parameters":{"binary_data_size":%d}}]}`, len(b.input))
	req, err := http.NewRequest(http.MethodPost, "http://edged/v2/models/faces/infer", bytes.NewReader(append([]byte(header), b.input...)))
	if err != nil {
		return served{}, err
	}
	req.Header.Set("Inference-Header-Content-Length", strconv.Itoa(len(header)))
	resp, err := b.http.Do(req)
	if err != nil {
		return served{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	var answer struct{ Outputs []struct{ Data []float64 } }
	if err != nil || resp.StatusCode != http.StatusOK || json.Unmarshal(body, &answer) != nil || len(answer.Outputs) != 2 {
		return served{}, fmt.Errorf("%s: %.300s", resp.Status, body)
	}
	by := served{resp.Header.Get("Edged-Version"), resp.Header.Get("Edged-Variant")}
	return by, checkFace(answer.Outputs[0].Data, answer.Outputs[1].Data, referenceBoxes[by.variant])
}

func checkFace(scores, boxes []float64, want [4]float64) error {
	best := 0
	for i := range len(scores) / 2 {
		if scores[2*i+1] > scores[2*best+1] {
			best = i
		}
	}
	// The two variants' boxes are 2.3 pixels apart, so this also tells them apart.
	const tolerance = 1.0
	for i, edge := range want {
		if got := 512 * boxes[4*best+i]; !(math.Abs(got-edge) <= tolerance && scores[2*best+1] > 0.999) {
			return fmt.Errorf("the best face scores %g with edge %d at %.1f, want %.1f", scores[2*best+1], i, got, edge)
		}
	}
	return nil
}

// load sends requests without pause, and fails the test if any fails.
type load struct {
	stop func()

	mu      sync.Mutex
	latest  served
	answers int
}

func (b *board) startLoad() *load {
	ctx, cancel := context.WithCancel(b.t.Context())
	var running sync.WaitGroup
	l := &load{stop: func() { cancel(); running.Wait() }}
	b.t.Cleanup(l.stop)
	running.Go(func() {
		for ctx.Err() == nil {
			by, err := b.findFace()
			if err != nil {
				b.t.Errorf("a request failed: %v", err)
				return
			}
			l.mu.Lock()
			l.latest, l.answers = by, l.answers+1
			l.mu.Unlock()
		}
	})
	return l
}

// sees holds once an answer that is newer than this call has come from want.
func (l *load) sees(want served) func() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.answers
	return func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.answers > before && l.latest == want
	}
}
