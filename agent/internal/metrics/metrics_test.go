package metrics

import (
	"strings"
	"testing"
	"time"
)

func TestFamiliesStayTogetherAndLabelsStayText(t *testing.T) {
	var p Page
	p.Gauge("a", "First.", 1.5, "sensor", "x\"\n\\\xff")
	p.Counter("b_total", "Second.", 2e9)
	p.Flag("a", "First.", false, "sensor", "y")
	const want = `# HELP a First.
# TYPE a gauge
a{sensor="x\"\n\\?"} 1.5
a{sensor="y"} 0
# HELP b_total Second.
# TYPE b_total counter
b_total 2000000000
`
	if got := string(p.Bytes()); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestBucketsAreCumulativeAndIncludeTheirBound(t *testing.T) {
	var h Histogram
	h.Observe(time.Second)
	h.Observe(time.Minute)
	var p Page
	p.Histogram("h", "Time.", &h, "m", "x")
	for _, want := range []string{`le="0.5"} 0`, `h_bucket{m="x",le="1"} 1`, `le="30"} 1`, `le="+Inf"} 2`, `h_sum{m="x"} 61`, `h_count{m="x"} 2`} {
		if !strings.Contains(string(p.Bytes()), want+"\n") {
			t.Errorf("no %s in\n%s", want, p.Bytes())
		}
	}
}
