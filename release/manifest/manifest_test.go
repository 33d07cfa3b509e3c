package manifest

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const faces = `name = "faces"
version = "1.0.0"
latency_budget = "50ms"

[[variant]]
name = "rfb"
file = "rfb.onnx"

[[variant]]
name = "slim"
file = "small/slim.onnx"
`

const pets = `name = "pets"
version = "2"
task = "classify"
[[variant]]
file = "net.onnx"
[classify]
`

func TestSpellingsOfOneManifest(t *testing.T) {
	want := &Manifest{Name: "faces", Version: "1.0.0", Task: TaskTensor, LatencyBudget: 50 * time.Millisecond, SequenceIdle: time.Minute,
		Variants: []Variant{{Name: "rfb", Entries: OneFile("rfb.onnx")}, {Name: "slim", Entries: OneFile("small/slim.onnx")}}, Priority: 1}
	utf16 := "\xff\xfe" + strings.Join(strings.Split(faces, ""), "\x00") + "\x00"
	for name, text := range map[string]string{
		"plain":        faces,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(faces, "\n", "\r\n"),
		"UTF-16":       utf16,
		"letter case":  "Task = 'Tensor'\n" + strings.NewReplacer("name", "Name", "variant", "VARIANT", "y_b", "y-b").Replace(faces),
		"spaces":       strings.NewReplacer(`"faces"`, `" faces "`, "50ms", "50 ms").Replace(faces),
		"paths":        strings.NewReplacer(`"rfb.`, `"./rfb.`, "small/", `small\\`).Replace(faces),
	} {
		want.TaskOmitted = name != "letter case"
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestMistakesNameLineAndKey(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(faces, from, to, 1) }
	for text, want := range map[string]string{
		"":                                                     "name is missing",
		edit("version", "verison"):                             "line 2: verison is not a known key: here you can set name, version",
		edit(`"1.0.0"`, "1.10"):                                "line 2: version must be text",
		edit(`"1.0.0"`, `"1\r\nX: y"`):                         "line 2: version \"1\\r\\nX: y\" is not allowed",
		edit(`"faces"`, `"a/#"`):                               `line 1: name "a/#" is not allowed`,
		edit(`"faces"`, `".."`):                                `line 1: name ".." is not allowed`,
		edit(`"faces"`, "faces"):                               "line 1: ",
		edit(`"50ms"`, "50"):                                   `line 3: latency_budget is "50": use a time with its unit`,
		edit(`"slim"`, `"rfb"`):                                `line 10: variant[2].name repeats "rfb"`,
		edit("small/", "small/../../"):                         "line 11: variant[2].file \"small/../../slim.onnx\" is outside",
		edit("small/", "/"):                                    "is outside the release's folder",
		edit("rfb.onnx", "./model.toml"):                       "line 7: variant[1].file cannot be",
		edit(`file = "rfb.onnx"`, ""):                          "line 5: variant[1].file is missing",
		"name='a'\nversion='1'":                                "variant appears 0 times",
		"Name='b'\n" + faces:                                   "name is set twice",
		faces + "[classify]\ntop_k = 1":                        `line 12: classify has no effect on the task "tensor"`,
		pets + "mean = [123.7, 116.3, 103.5]":                  "line 7: classify.mean is above 1",
		pets + "std = [1, 0, 1]":                               "classify.std must be above zero",
		pets + "std = [1, 1]":                                  "classify.std has 2 numbers",
		faces + "quality = 1":                                  "variant[2].quality is set for only some",
		edit("rfb.onnx\"", "a\"\nquality = 1") + "quality = 2": "is above the 1 of the variant before",
		"task = 'agent'\n" + faces:                             `task is "agent": use one of tensor, classify`,
		pets + "size = [1, 2, 3]":                              "two as [height, width]",
		pets + "pad = 0":                                       `no effect unless resize = "letterbox"`,
		pets + "antialias = 2":                                 "use true or false",
		pets + "mean = nan":                                    "classify.mean holds",
		pets + "top_k = 0":                                     "classify.top_k is \"0\": use a number from 1",
		pets + "resize = 'pad'":                                "use one of crop, stretch",
		pets + "labels = '../labels.txt'":                      "is outside",
		"a=" + strings.Repeat("[", 200_000):                    "line 1: ",
		strings.Repeat("# padding\n", 100_000):                 "larger than the limit",
	} {
		_, err := Parse([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestChat(t *testing.T) {
	const bare = "name = 'a'\nversion = '1'\n[[variant]]\nfile = 'a.GGUF'\n"
	if m, err := Parse([]byte("task = 'chat'\n" + bare)); err != nil || m.Task != TaskChat || *m.Chat != DefaultChat {
		t.Errorf("got %+v, %v", m, err)
	}
	m, err := Parse([]byte(bare + "[chat]\ncontext = 512\nslots = 4\ncache = ' INT8'\ntemplate = 't.jinja'"))
	if err != nil || *m.Chat != (Chat{512, 4, CacheInt8, "t.jinja"}) || len(m.Files()) != 2 {
		t.Errorf("got %+v, %v", m, err)
	}
	for text, want := range map[string]string{"task = 'tensor'\n" + bare + "[chat]": "no effect",
		bare + "[chat]\nslot = 1": "slots", bare + "[chat]\ntemplate = '../t'": "template"} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestEachTasksFilesAreInTheRelease(t *testing.T) {
	for text, want := range map[string]string{
		"task = 'detect'\n" + faces + "size = [240, 320]\n[detect]\nlabels = 'coco.txt'\nhead = 'YOLO11'": "coco.txt",
		"task = 'embed'\n" + faces:                                     "tokenizer.json",
		"task = 'embed'\n" + faces + "[embed]\ntokenizer = 'a/b.json'": "a/b.json",
	} {
		m, err := Parse([]byte(text))
		if err != nil || !slices.Contains(m.Files(), want) || m.Detect != nil && (m.Detect.Head != HeadYOLOv8 || m.Variants[1].Size != Size{240, 320}) {
			t.Errorf("%s: got %+v, %v", want, m, err)
		}
	}
}

func TestLoadChecksFilesAndLabels(t *testing.T) {
	dir := t.TempDir()
	for _, step := range []struct{ missing, content string }{
		{FileName, pets + "labels = 'labels.txt'"},
		{"net.onnx", ""},
		{"labels.txt", "\ufeff cat \r\n\r\nchien de berger\r\n"},
	} {
		if _, err := Load(dir); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), step.missing) {
			t.Fatalf("without %s: got %v", step.missing, err)
		}
		if err := os.WriteFile(filepath.Join(dir, step.missing), []byte(step.content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	m, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	if got := m.Files(); !slices.Equal(got, []string{"net.onnx", "labels.txt"}) {
		t.Errorf("files: %q", got)
	}
	if got, _ := m.Classify.ReadLabels(dir); !slices.Equal(got, []string{"cat", "chien de berger"}) {
		t.Errorf("labels: %q", got)
	}
}

func TestLoadWithoutNeedsOnlyTheVariantsThatAreLeft(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, FileName), []byte(faces), 0o600), os.WriteFile(filepath.Join(dir, "rfb.onnx"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if m, err := LoadWithout(dir, []string{"slim"}); err != nil || !slices.Equal(m.Files(), []string{"rfb.onnx"}) {
		t.Errorf("got %+v, %v", m, err)
	}
	if _, err := LoadWithout(dir, []string{"slim", "rfb"}); err == nil {
		t.Error("an empty ladder was accepted")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(faces))
	f.Add([]byte(pair))
	f.Add([]byte("task = 'detect'\n" + faces + "size = [2, 3]\n[detect]\niou = 0.5"))
	f.Add([]byte("task = 'embed'\n" + faces + "[embed]\ntokenizer = 't.json'"))
	f.Add([]byte(pets + "labels = ['a']\nmean = 0.5"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if labels, err := parseLabels(data); err == nil && (len(labels) == 0 || slices.Contains(labels, "")) {
			t.Errorf("accepted the labels %q", labels)
		}
		m, err := Parse(data)
		if err != nil {
			return
		}
		if err := errors.Join(CheckName(m.Name), CheckName(m.Version), CheckName(m.Variants[0].Name)); err != nil {
			t.Error(err)
		}
		for _, file := range m.Files() {
			if !filepath.IsLocal(file) || filepath.Clean(file) != file {
				t.Errorf("accepted the path %q", file)
			}
		}
	})
}
