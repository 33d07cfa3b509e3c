package boardreport

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"edged/internal/format"
)

func madeUp(t testing.TB) (string, *Report) {
	t.Helper()
	text, err := os.ReadFile("testdata/made-up.json")
	if err != nil {
		t.Fatal(err)
	}
	r, err := ReadFile("testdata/made-up.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(text), r
}

func TestAReportReadsTheSameHoweverItWasSaved(t *testing.T) {
	text, want := madeUp(t)
	var written bytes.Buffer
	if err := want.Write(&written); err != nil || !strings.HasPrefix(written.String(), `{"v":1,`) {
		t.Fatalf("%v: %.20s", err, &written)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, saved := range map[string]string{
		"written again": written.String(),
		"by PowerShell": utf16,
		"by Notepad":    "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"with spaces":   "\n" + strings.ReplaceAll(text, `":`, `": `),
		"a later field": strings.Replace(text, `"edged"`, `"later":[1],"edged"`, 1),
	} {
		if got, err := Parse([]byte(saved)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWhatIsNoReportIsRefusedByName(t *testing.T) {
	text, _ := madeUp(t)
	changed := func(old, replacement string) string { return strings.Replace(text, old, replacement, 1) }
	for want, given := range map[string]string{
		"it is empty":                "",
		"it is Markdown":             "# edged report",
		"unexpected end":             text[:len(text)/2],
		"version is missing":         `{"board":{}}`,
		"no board.architecture":      `{"v":1,"name":"another file"}`,
		"larger than":                text + strings.Repeat(" ", MaxBytes),
		"more than 20000 objects":    `{"v":1,"runs":[` + strings.Repeat("{},", maxObjects) + "{}]}",
		"runs.seconds is -1":         changed(`"seconds":0.03`, `"seconds":-1`),
		"runs.multiply_adds is 0":    changed(`"multiply_adds":600000000`, `"multiply_adds":0`),
		"nodes.seconds is 0":         changed(`"value":5,`, `"value":0,`),
		"nodes.rise_c.low is 14":     changed(`"low":11`, `"low":14`),
		"heat.model.nodes is 0":      changed(`"nodes"`, `"other"`),
		"heat.throttle_c is 80000,":  changed(`"throttle_c":80,"limit_c"`, `"throttle_c":80000,"limit_c"`),
		"board.memory_bytes is -4.2": changed(`"memory_bytes":`, `"memory_bytes":-`),
	} {
		_, err := Parse([]byte(given))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "edged report --json") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if _, err := Parse([]byte(changed(`"v":1`, `"v":2`))); !errors.Is(err, format.ErrNewer) {
		t.Errorf("a later version: %v", err)
	}
}

func TestServingFollowsAuto(t *testing.T) {
	run := func(backend, outcome string, seconds float64) Run {
		return Run{Backend: backend, Kind: Dense, Format: Int8, Outcome: outcome, Work: Work{Seconds: seconds}}
	}
	fasterGPU := []Run{run(CPU, Right, 2), run(Vulkan, Right, 1)}
	for name, c := range map[string]struct {
		report Report
		want   string
	}{
		"the faster":        {Report{Runs: fasterGPU}, Vulkan},
		"a slower GPU":      {Report{Runs: []Run{run(CPU, Right, 1), run(Vulkan, Right, 2)}}, CPU},
		"a wrong GPU":       {Report{Runs: []Run{run(CPU, Right, 2), run(Vulkan, Wrong, 1)}}, CPU},
		"a software driver": {Report{Runs: fasterGPU, Backends: []Backend{{Name: Vulkan, Software: true}}}, CPU},
		"a recorded choice": {Report{Runs: fasterGPU, Choices: []Choice{{Kind: Dense, Format: Int8, Backend: CPU}}}, CPU},
		"nothing timed":     {Report{Runs: []Run{run(CPU, Right, 0)}}, ""},
	} {
		if got, found := c.report.Serving(Dense, Int8); got.Backend != c.want || found != (c.want != "") {
			t.Errorf("%s: %q serves, want %q", name, got.Backend, c.want)
		}
	}
}

func TestOthersTextStaysTextInMarkdown(t *testing.T) {
	const hostile, shown = "\x1b[2J<img src=x> | [a](b)\n# c", `\\x1b\[2J\<img src=x\> \| \[a\](b)\\n# c`
	_, r := madeUp(t)
	r.Board.Name = hostile
	r.Findings[0].Text = hostile
	r.Backends[1].Details = []string{hostile}
	r.Runs[0].Kind = hostile
	var text strings.Builder
	if err := r.WriteMarkdown(&text); err != nil || strings.Count(text.String(), shown) != 4 || strings.Contains(text.String(), "\x1b") {
		t.Errorf("%v:\n%s", err, &text)
	}
}

func FuzzParse(f *testing.F) {
	text, _ := madeUp(f)
	f.Add([]byte(text))
	f.Add([]byte(`{"v":1,"board":{"architecture":"arm64"},"heat":{"samples":[{"t":1,"c":50,"load":1}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := Parse(data)
		if err != nil {
			return
		}
		if run, found := r.Serving(Dense, FP32); found && (run.Seconds <= 0 || run.MultiplyAdds <= 0) {
			t.Errorf("%+v has no rate", run)
		}
		var written bytes.Buffer
		if err := r.Write(&written); err != nil {
			t.Fatal(err)
		}
		if _, err := Parse(written.Bytes()); err != nil && written.Len() <= MaxBytes {
			t.Errorf("what was read cannot be read again: %v", err)
		}
	})
}
