package index

import (
	"path/filepath"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, files := range []string{
		`{"path":"a/b","size":1}`, `{"path":"../a"}`, `{"path":"/a"}`, `{"path":""}`, `{"path":"a","size":-1}`,
		`{"path":"a","size":9223372036854775807},{"path":"b","size":1}`,
	} {
		f.Add([]byte(`{"v":1,"name":"m","version":"1","files":[` + files + `]}`))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		x, err := Parse(data)
		if err != nil {
			return
		}
		if x.Size() < 0 || x.Size() > MaxReleaseBytes {
			t.Errorf("accepted a release of %d bytes", x.Size())
		}
		for _, file := range x.Files {
			if !filepath.IsLocal(file.Path) {
				t.Errorf("accepted the path %q", file.Path)
			}
		}
	})
}
