package draft

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Protocol buffers, and so ONNX files, end at this size.
const maxONNXBytes = 2 << 30

// locationEntry starts the ONNX key-value pair that names a tensor's external
// file. Searching for it finds such tensors however deeply they are nested.
var locationEntry = []byte("\x0a\x08location\x12")

// weightFiles lists the files beside an ONNX model in which it keeps weights,
// as PyTorch exports by default. Both file and the results are relative to dir.
func weightFiles(dir, file string) (files []string, err error) {
	if info, err := os.Stat(filepath.Join(dir, file)); err != nil || info.Size() > maxONNXBytes {
		return nil, err
	}
	model, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil {
		return nil, err
	}
	// Like the engine, look only inside the model's own folder, whatever it names or links to.
	home, err := os.OpenRoot(filepath.Join(dir, path.Dir(file)))
	if err != nil {
		return nil, err
	}
	defer home.Close()
	for _, location := range locations(model) {
		// The same pair could be a note in the model's metadata, which names no file.
		if info, err := home.Stat(location); err == nil && info.Mode().IsRegular() {
			files = append(files, path.Join(path.Dir(file), location))
		}
	}
	return files, nil
}

func locations(model []byte) (names []string) {
	for {
		var found bool
		if _, model, found = bytes.Cut(model, locationEntry); !found {
			slices.Sort(names)
			return slices.Compact(names)
		}
		if name, n := protowire.ConsumeString(model); n > 0 {
			names, model = append(names, name), model[n:]
		}
	}
}
