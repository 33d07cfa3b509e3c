package e2e

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/draw"
	"image/jpeg"
	"image/png"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"edged/client"
	"edged/internal/protocol"
	"edged/internal/protocol/answers"
	"edged/internal/testenv"
)

// faceDetector writes a release of UltraFace, which was trained with a std of 128.
func faceDetector(t *testing.T, version string, std float64) string {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "rfb.onnx"), read(t, testenv.Shared(t, "models/ultraface-rfb-320.onnx")))
	write(t, filepath.Join(dir, "labels.txt"), []byte("face\n"))
	write(t, filepath.Join(dir, "model.toml"), fmt.Appendf(nil, `name = 'faces'
version = '%s'
task = 'detect'
[[variant]]
file = 'rfb.onnx'
[detect]
resize = 'stretch'
pixel_max = 255
mean = [127]
std = [%g]
head = 'scores-boxes'
background = 'first'
min_score = 0.5
labels = 'labels.txt'
`, version, std))
	return dir
}

// portraits returns the astronaut as a camera would send her, further to the right in each frame.
func portraits(t *testing.T, count int) (frames [][]byte) {
	photo, err := png.Decode(bytes.NewReader(read(t, testenv.Shared(t, "images/astronaut.png"))))
	must(t, err)
	for n := range count {
		moved := image.NewRGBA(photo.Bounds())
		draw.Draw(moved, moved.Rect, photo, image.Pt(100-90*n, 0), draw.Src)
		var frame bytes.Buffer
		must(t, jpeg.Encode(&frame, moved, nil))
		frames = append(frames, frame.Bytes())
	}
	return frames
}

func (b *board) client() *client.Client {
	app := client.New(filepath.Join(b.dir, "sock"))
	b.t.Cleanup(app.Close)
	return app
}

// newCPUBoard has no driver to compile for. prepare is called before it starts.
func newCPUBoard(t *testing.T, c *controller, name string, prepare ...func(*board)) *board {
	b := newBoard(t, c, name)
	b.kill()
	for _, step := range prepare {
		step(b)
	}
	b.serveOnCPU(c, name)
	return b
}

// keepCalling makes a call after each pause, until the test ends or stop is called.
func keepCalling(t *testing.T, pause time.Duration, call func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var calling sync.WaitGroup
	calling.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(pause) {
			if err := call(ctx); err != nil && ctx.Err() == nil {
				t.Errorf("a request failed: %v", err)
				return
			}
		}
	})
	stop = func() {
		cancel()
		calling.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// camera counts the frames in which its device finds the face, and those in which it does not.
type camera struct {
	seen, missed atomic.Int64
	version      atomic.Value
}

// A device needs longer to judge a face that stays in one place than one that is seen in several.
const stillFace, movingFace = 1, 4

// frameNow moves on to the next frame four times a second.
func frameNow(frames [][]byte) []byte { return frames[time.Now().UnixMilli()/250%int64(len(frames))] }

func (b *board) startCamera(places int) *camera {
	app, frames, c := b.client(), portraits(b.t, places), &camera{}
	keepCalling(b.t, 30*time.Millisecond, func(ctx context.Context) error {
		answer, err := app.Predict(ctx, "faces", frameNow(frames))
		if err != nil {
			return err
		}
		c.version.Store(answer.Version)
		if len(answer.Detections) > 0 {
			c.seen.Add(1)
		} else {
			c.missed.Add(1)
		}
		return nil
	})
	within(b.t, patience, "a busy camera", func() bool { return c.seen.Load() >= 30 })
	return c
}

func TestABlindReleaseIsHaltedBeforeCallersLoseTheirFaces(t *testing.T) {
	t.Parallel()
	c := newController(t)
	b := newCPUBoard(t, c, "door")
	c.ctl("push", faceDetector(t, "1", 128), "--wait").want(0)
	camera := b.startCamera(stillFace)

	told := c.ctl("push", faceDetector(t, "2", 12800), "--wait").want(1, "it goes blind", "it missed 100% of what version 1 was sure of", "edgectl accept")
	if !strings.Contains(told, "its answers are being compared on 1") {
		t.Errorf("the push did not say what it waited for:\n%s", told)
	}
	if missed := camera.missed.Load(); missed > 0 {
		t.Errorf("callers lost the face in %d frames", missed)
	}

	c.ctl("accept").want(0)
	within(t, patience, "the accepted release serving", func() bool { return camera.version.Load() == "2" && camera.missed.Load() > 0 })
}

func TestAReleaseThatAnswersALittleDifferentlyPasses(t *testing.T) {
	t.Parallel()
	c := newController(t)
	b := newCPUBoard(t, c, "door")
	c.ctl("push", faceDetector(t, "1", 128), "--wait").want(0)
	camera := b.startCamera(movingFace)

	// The latency gate would make this a timed test.
	c.ctl("push", faceDetector(t, "2", 127.5), "--wait", "--soak", "6s", "--gate", "latency=off").want(0)
	verdict := c.ctl("rollouts", "2").want(0)
	if !regexp.MustCompile(`(?m)^answers .* 0/1 +passed$`).MatchString(verdict) || camera.version.Load() != "2" {
		t.Errorf("version %v serves after\n%s", camera.version.Load(), verdict)
	}
	if missed := camera.missed.Load(); missed > 0 {
		t.Errorf("callers lost the face in %d frames", missed)
	}
}

func TestAHotDeviceJudgesByItsSummariesAndGoesBack(t *testing.T) {
	t.Parallel()
	c := newController(t)
	b := newCPUBoard(t, c, "door")
	c.ctl("push", faceDetector(t, "1", 128), "--wait").want(0)
	b.setTemperature(limitC - 3)
	camera := b.startCamera(movingFace)
	time.Sleep(8 * time.Second) // for the summaries from before

	c.ctl("push", faceDetector(t, "2", 12800), "--wait", "--gate", "latency=off").want(1, "it goes blind: things found went from 1 to 0 an answer, and came back to 1 an answer when version 1 served again")
	if camera.version.Load() != "1" || camera.missed.Load() == 0 {
		t.Errorf("%v serves, after %d frames without the face", camera.version.Load(), camera.missed.Load())
	}
}

func TestABlindBundleIsRefusedUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	c := newController(t)
	b := newCPUBoard(t, c, "door")
	c.ctl("push", faceDetector(t, "1", 128), "--wait").want(0)
	camera := b.startCamera(movingFace)
	bundle := filepath.Join(t.TempDir(), "faces.bundle")
	c.ctl("bundle", faceDetector(t, "2", 12800), "--out", bundle).want(0)

	install := []string{"import", bundle, "--socket", filepath.Join(b.dir, "sock")}
	for range 2 {
		run(t, filepath.Join(binDir, "edged"), install...).want(1, "it goes blind", "edged import --accept")
	}
	if missed := camera.missed.Load(); missed > 0 {
		t.Errorf("callers lost the face in %d frames", missed)
	}
	run(t, filepath.Join(binDir, "edged"), append(install, "--accept")...).want(0)
	within(t, patience, "the accepted release serving", func() bool { return camera.version.Load() == "2" })
}

// sentUp returns the payloads that the device has published, and the summaries in them.
func (m *meddler) sentUp(t *testing.T) (payloads [][]byte, summaries []protocol.Answers) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, message := range m.heard[1] {
		payloads = append(payloads, slices.Concat([]byte(message.TopicName), message.Payload))
		if !strings.HasSuffix(message.TopicName, "/"+protocol.KindSamples) {
			continue
		}
		var batch protocol.Batch
		must(t, protocol.Decode(message.Payload, &batch))
		for _, sample := range batch.Samples {
			summaries = append(summaries, sample.Answers...)
		}
	}
	return payloads, summaries
}

func storyteller(t *testing.T, version string) string {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "m.gguf"), read(t, testenv.Shared(t, "models/stories260K.gguf")))
	write(t, filepath.Join(dir, "model.toml"), fmt.Appendf(nil, "name = 'stories'\nversion = '%s'\ntask = 'chat'\n[[variant]]\nfile = 'm.gguf'\n", version))
	return dir
}

func TestNoInputOrAnswerIsInAnyMessage(t *testing.T) {
	t.Parallel()
	const mark = "Zebediah"
	c := newController(t)
	link := &meddler{record: true}
	b := newCPUBoard(t, c, "kiosk", func(b *board) { link.interpose(t, c, b.state) })
	c.ctl("push", storyteller(t, "1"), "--wait").want(0)
	c.ctl("push", faceDetector(t, "1", 128), "--wait").want(0)

	app, frames := b.client(), portraits(t, movingFace)
	for i := range frames {
		frames[i] = append(frames[i], mark...)
	}
	frame := frames[0]
	found, err := app.Predict(t.Context(), "faces", frame)
	must(t, err)
	ask := []string{"chat", "stories", "Once upon a time, " + mark, "--max-tokens", "16", "--temperature", "0", "--socket", filepath.Join(b.dir, "sock")}
	story := run(t, filepath.Join(binDir, "edged"), ask...).want(0)
	box := found.Detections[0].Box
	secrets := []string{mark, "Once upon", story[:12], story[len(story)-12:], fmt.Sprint(box.Left), fmt.Sprint(box.Bottom), string(frame[700:720])}

	stop := keepCalling(t, 40*time.Millisecond, func(ctx context.Context) error {
		if _, err := app.Predict(ctx, "faces", []byte(mark)); err == nil {
			t.Error("text passed for an image")
		}
		request := client.ChatRequest{Model: "stories", Messages: []client.Message{{Role: "user", Content: ask[2]}}, MaxTokens: 16, Temperature: new(0.0)}
		for _, err := range app.Chat(ctx, request) {
			if err != nil {
				return err
			}
		}
		_, err := app.Predict(ctx, "faces", frameNow(frames))
		return err
	})
	sends := func(what func(protocol.Answers) bool) func() bool {
		return func() bool {
			_, summaries := link.sentUp(t)
			return slices.ContainsFunc(summaries, what)
		}
	}
	within(t, patience, "a summary of faces", sends(func(a protocol.Answers) bool { return a.Labels["face"] == a.Count && a.Scores[9] == a.Count }))
	c.ctl("push", faceDetector(t, "2", 12800), "--wait").want(1, "goes blind")
	c.ctl("push", storyteller(t, "2")).want(0)
	within(t, 2*patience, "a summary of stories from after shadow runs", sends(func(a protocol.Answers) bool {
		return a.Version == "2" && a.Shadowed > 0 && a.Finishes["length"] == a.Count
	}))
	stop()

	payloads, summaries := link.sentUp(t)
	for _, payload := range payloads {
		for _, secret := range secrets {
			if bytes.Contains(payload, []byte(secret)) {
				t.Fatalf("%q left the device in %s", secret, payload)
			}
		}
	}
	if at := slices.IndexFunc(summaries, func(a protocol.Answers) bool { return a.Count < answers.Least }); at >= 0 {
		t.Errorf("a summary is of too few answers: %+v", summaries[at])
	}
}

func TestADeviceCanKeepItsSummariesToItself(t *testing.T) {
	t.Parallel()
	c := newController(t)
	link := &meddler{record: true}
	b := newCPUBoard(t, c, "ward", func(b *board) {
		link.interpose(t, c, b.state)
		write(t, filepath.Join(b.dir, "edged.toml"), []byte("[telemetry]\ninterval = '1s'\nanswers = false\n"))
	})
	c.ctl("push", faceDetector(t, "1", 128), "--wait").want(0)
	b.startCamera(movingFace)

	c.ctl("push", faceDetector(t, "2", 12800), "--wait").want(1, "its answers differ too much")
	payloads, summaries := link.sentUp(t)
	hasSamples := slices.ContainsFunc(payloads, func(p []byte) bool { return bytes.Contains(p, []byte(`"latency":`)) })
	hasFigures := slices.ContainsFunc(payloads, func(p []byte) bool { return bytes.Contains(p, []byte("100%")) })
	if !hasSamples || hasFigures || len(summaries) > 0 {
		t.Errorf("it sent samples: %v, figures: %v, and the summaries %+v", hasSamples, hasFigures, summaries)
	}
}

func TestADriftIsANamedProblemOfTheFleet(t *testing.T) {
	t.Parallel()
	c := newController(t)
	b := newCPUBoard(t, c, "door", func(b *board) {
		hours := strings.Repeat(`{"count":1000,"found":1000},`, 48) + `{"count":1000,"empty":1000},{"count":1000,"empty":1000},{"count":1000,"empty":1000}`
		write(t, filepath.Join(b.state, "answers.json"), []byte(`{"v":1,"models":{"faces":{"hours":[`+hours+`],"drifted":3,"span":3}}}`))
	})
	b.awaitProblems("drift")
	within(t, patience, "the controller showing it", func() bool {
		return strings.Contains(c.ctl("device", "door").want(0), "faces has answered unlike before for 3 hours: things found went from 1 to 0 an answer")
	})
}
