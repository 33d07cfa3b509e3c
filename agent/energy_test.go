package agent

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/client"
)

// fitPowerSensor gives the board a Jetson's input rail, at 5 V and 2 A.
func (r *rig) fitPowerSensor() {
	chip := filepath.Join(r.SysfsRoot, "bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon1")
	for name, content := range map[string]string{"in1_label": "VDD_IN", "in1_input": "5000", "curr1_input": "2000"} {
		testmodel.Write(r.t, filepath.Join(chip, name), content)
	}
}

func TestAnAnswerIsChargedToItsVariant(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.fitPowerSensor()
	r.release("version = '1'", doubles, squares)
	r.start()
	r.awaitServing("1a")
	stop := r.load(map[string]float32{"1a": 6})
	s := r.await("a figure", func(s *client.Status) bool { return s.Models[0].Ladder[0].JoulesPerAnswer > 0 })
	stop()
	if unused := s.Models[0].Ladder[1]; unused.JoulesPerAnswer != 0 || s.Models[0].Ladder[0].JoulesPerToken != 0 {
		t.Errorf("got %+v", s.Models[0].Ladder)
	}
	if page, err := r.Metrics(t.Context()); !strings.Contains(page, `edged_answer_energy_joules{model="m",variant="a"}`) {
		t.Errorf("got %s, %v", page, err)
	}
}

func TestAnAnswersTokensShareItsEnergy(t *testing.T) {
	const tokens = 40
	r := newChatRig(t)
	if err := r.stop(); err != nil {
		t.Fatal(err)
	}
	r.fitPowerSensor()
	r.start()
	s := r.await("a figure", func(s *client.Status) bool {
		if _, err := r.tell(t.Context(), tokens, func() {}); err != nil {
			t.Fatal(err)
		}
		return s.Models[0].Ladder[0].JoulesPerToken > 0
	})
	rung := s.Models[0].Ladder[0]
	if ratio := rung.JoulesPerAnswer / rung.JoulesPerToken; math.Abs(ratio-tokens) > 1 {
		t.Errorf("an answer of %d tokens costs as much as %.1f", tokens, ratio)
	}
}
