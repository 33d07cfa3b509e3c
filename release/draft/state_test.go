package draft

import (
	"strings"
	"testing"

	"edged/engine"
	"edged/task"
)

func TestOnlyPlainStatesAreDrafted(t *testing.T) {
	ports := func(names string) (list []engine.Port) {
		for _, name := range strings.Fields(names) {
			shape := []int{2, -1, 128}
			if strings.Contains(name, "past") {
				shape = []int{-1, -1, 64}
			}
			list = append(list, engine.Port{Name: name, Type: engine.Float32, Shape: shape})
		}
		return list
	}
	for model, want := range map[string]string{
		"input state sr > output stateN":                      "state<stateN",
		"input h c > speech_probs hn cn":                      "h<hn c<cn",
		"x h0 c0 > y hn cn":                                   "h0<hn c0<cn",
		"x in_cache0 in_cache1 > y out_cache1 out_cache0":     "in_cache0<out_cache0 in_cache1<out_cache1",
		"audio_in conv_cache > audio_out conv_cache_out mask": "conv_cache<conv_cache_out",
		"hidden_states > hidden_states_out":                   "",
		"x past_state > y new_past_state":                     "",
		"x state > y state_out next_state":                    "",
		"input mask > output mask_out":                        "",
	} {
		inputs, outputs, _ := strings.Cut(model, ">")
		var got []string
		for _, s := range plainStates(task.Signature{Inputs: ports(inputs), Outputs: ports(outputs)}) {
			got = append(got, s.Input+"<"+s.Output)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", model, got, want)
		}
	}
}
