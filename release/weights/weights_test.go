package weights

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/internal/testenv"
)

func naming(files ...string) (model []byte) {
	for _, file := range files {
		model = protowire.AppendString(append(model, locationKey...), file)
	}
	return model
}

func TestPyTorchsExport(t *testing.T) {
	files, err := Files(testenv.Tool(t, "models/resnet50/model.onnx"))
	if err != nil || !slices.Equal(files, []string{"model.onnx.data"}) {
		t.Errorf("got %q, %v", files, err)
	}
}

func TestOnlyFilesInsideTheFolderCount(t *testing.T) {
	outer := t.TempDir()
	model := filepath.Join(outer, "net", "m.onnx")
	if err := errors.Join(os.Mkdir(outer+"/net", 0o700), os.WriteFile(outer+"/secret", nil, 0o600),
		os.WriteFile(outer+"/net/w.bin", nil, 0o600), os.Symlink("../secret", outer+"/net/link"),
		os.WriteFile(model, naming("w.bin", "Berlin", "../secret", outer+"/secret", "link", "w.bin"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if files, err := Files(model); err != nil || !slices.Equal(files, []string{"w.bin"}) {
		t.Errorf("Files gave %q, %v", files, err)
	}
	if named, err := Named(model); err != nil || !slices.Equal(named, []string{"Berlin", "link", "w.bin"}) {
		t.Errorf("Named gave %q, %v", named, err)
	}
}

func TestAnEntryIsFoundWhereverABlockEnds(t *testing.T) {
	entry := naming("w.bin")
	for _, edge := range []int{blockBytes, blockBytes + maxEntry} {
		for start := edge - len(entry); start <= edge; start++ {
			names, err := scan(bytes.NewReader(slices.Concat(make([]byte, start), entry, make([]byte, 2*maxEntry))))
			if err != nil || !slices.Equal(names, []string{"w.bin"}) {
				t.Fatalf("at %d: got %q, %v", start, names, err)
			}
		}
	}
}

func FuzzScan(f *testing.F) {
	f.Add(naming("a", "b"))
	f.Fuzz(func(t *testing.T, model []byte) {
		names, _ := scan(bytes.NewReader(model))
		if again, _ := scan(bytes.NewReader(naming(names...))); !slices.Equal(again, names) {
			t.Errorf("%q came back as %q", names, again)
		}
	})
}
