package optimize

import (
	"context"
	"testing"
)

func TestAMachineThatSlowsDownDoesNotReorderTheCandidates(t *testing.T) {
	slow, fast, broken := &Candidate{LatencyMS: 9}, &Candidate{LatencyMS: 12}, &Candidate{Dropped: "it does not run"}
	j := &job{Options: Options{Progress: func(string, int, int) {}}, Report: Report{Candidates: []*Candidate{slow, broken, fast}}}
	times := map[*Candidate][]float64{slow: {21, 20, 40}, fast: {30, 11, 10}}
	err := j.timeInTurns(t.Context(), func(_ context.Context, c *Candidate) (ms float64, _ error) {
		ms, times[c] = times[c][0], times[c][1:]
		return ms, nil
	})
	if err != nil || slow.LatencyMS != 20 || fast.LatencyMS != 10 {
		t.Errorf("got %g and %g ms, %v", slow.LatencyMS, fast.LatencyMS, err)
	}
}
