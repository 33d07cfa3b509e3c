package webhook

import (
	"testing"

	"edged/fleet/internal/api"
)

func TestChatTextHasNoMarkupLinkOrMention(t *testing.T) {
	for detail, want := range map[string]string{
		"pi-1: top_k is 0 (at 80 °C)":   "pi-1: top_k is 0 (at 80 °C)",
		"<!channel> <@U1> @everyone":    "&lt;!channel&gt; &lt;＠U1&gt; ＠everyone",
		"[fix](https://example.com)":    "［fix］(https∶//example.com)",
		"*a* _b_ __c__ ~d~ `e` ||f||":   "∗a∗ ＿b＿ ＿c＿ ∼d∼ 'e' ¦¦f¦¦",
		"one\n# two\x1b[2J\u202e\u009b": `one # two\x1b［2J\u202e\u009b`,
	} {
		got := chatText(api.Entry{Action: "rollout.rolled_back", Actor: "controller", Detail: detail})
		if got != "rollout.rolled_back by controller: "+want {
			t.Errorf("%q gave %q", detail, got)
		}
	}
}
