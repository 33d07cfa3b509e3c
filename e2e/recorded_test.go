package e2e

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"edged/client"
	"edged/internal/testenv"
)

// TestARecordedDeviceServesAloneAndThenFollowsItsFleet runs today's programs on what those of dd0bd54 left.
func TestARecordedDeviceServesAloneAndThenFollowsItsFleet(t *testing.T) {
	t.Parallel()
	must(t, touchSources())
	recording := testenv.Recorded(t)
	c := &controller{t: t, dir: recording.Path("fleet")}
	mqtt, https := testenv.FreeAddress(t), testenv.FreeAddress(t)
	write(t, filepath.Join(c.dir, "fleet.toml"), fmt.Appendf(nil, "version = 1\nmqtt = %q\nhttp = %q\n", mqtt, https))
	for _, name := range []string{"enrolment.json", "enrolment.json.spare"} {
		write(t, recording.Path("device/identity/"+name), fmt.Appendf(nil, `{"v":1,"name":"alpha","brokers":[%q],"controllers":[%q]}`, mqtt, https))
	}
	dir, err := os.MkdirTemp("", "board") // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	write(t, filepath.Join(dir, "edged.toml"), []byte("[telemetry]\ninterval = '1s'\n"))
	u := &updatee{Client: client.New(filepath.Join(dir, "sock")), t: t, dir: dir, state: recording.Path("device"), mostPatient: patience}
	ring := read(t, filepath.Join(testenv.Root(), "examples", "ring.png"))
	awaitAnswer := func(version string) (answer *client.Prediction) {
		t.Helper()
		within(t, patience, "an answer from "+version, func() bool {
			answer, err = u.Predict(t.Context(), "shapes", ring)
			return err == nil && answer.Version == version && answer.Labels[0].Label == "ring "+version
		})
		return answer
	}

	u.boot()
	got := awaitAnswer("1.1.0")
	var want client.Prediction
	recording.SaidJSON("answer", &want)
	if len(got.Labels) != len(want.Labels) {
		t.Fatalf("the answer is %+v, and was %+v", got, want)
	}
	for i, label := range want.Labels {
		if got.Labels[i].Label != label.Label || math.Abs(float64(got.Labels[i].Score-label.Score)) > 1e-4 {
			t.Errorf("label %d is %+v, and was %+v", i, got.Labels[i], label)
		}
	}
	u.stop()

	c.serve()
	c.ctl("keys", "renew").want(0) // the recording's signatures last ten years
	u.boot()
	awaitAnswer("2.0.0") // whose rollout was waiting for a device
	c.ctl("rollback", "4").want(0)
	awaitAnswer("1.1.0")
	c.ctl("rollback", "2").want(0)
	awaitAnswer("1.0.0")
}
