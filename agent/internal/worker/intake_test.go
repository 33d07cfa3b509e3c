package worker

import (
	"bytes"
	"slices"
	"syscall"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/engine"
)

func TestTensorsInTheIntakeAreNotCopiedAndOutliveTheirWorker(t *testing.T) {
	const values, header = 10_000, 77
	s := supervised(t)
	filled := func(v float32) engine.Tensor { return testmodel.Vector(slices.Repeat([]float32{v}, values)...) }
	for _, stray := range []int{0, 4} { // a second tensor need not be aligned
		buffer, done := s.Intake(header+stray+4*values, header)
		input := filled(3)
		input.Data = append(buffer[header+stray:][:0], input.Data...)
		if place := arrange(0, []engine.Tensor{input}, s.spec.intake)[0]; place.InIntake != (stray == 0) {
			t.Errorf("%d bytes in: got %+v", stray, place)
		}
		for range 2 {
			if result, err := s.ask(t.Context(), 1, []engine.Tensor{input}, false); err != nil || !bytes.Equal(result.Outputs[0].Data, filled(9).Data) {
				t.Errorf("%d bytes in: a wrong answer, or %v", stray, err)
			}
			await(t, "a worker", func() bool { return s.State().Ready })
			signal(t, s.State().PID, syscall.SIGKILL)
		}
		done()
	}
}

func TestTheIntakeIsLentToOneRequestAndOutlastsClosing(t *testing.T) {
	s := supervised(t)
	if buffer, _ := s.Intake(intakeBytes, 1); buffer != nil {
		t.Error("lent more than there is")
	}
	buffer, done := s.Intake(intakeBytes, 0)
	if second, _ := s.Intake(1, 0); second != nil {
		t.Error("lent twice")
	}
	s.Close()
	buffer[intakeBytes-1] = 1 // this faults if it has been unmapped
	done()
	if _, err := s.spec.intake.file.Stat(); err == nil {
		t.Error("the memory was not freed")
	}
	if late, _ := s.Intake(1, 0); late != nil {
		t.Error("lent after closing")
	}
}
