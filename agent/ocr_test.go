package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/client"
	"edged/engine"
	"edged/internal/testenv"
	"edged/release/draft"
	"edged/release/fetch"
	"edged/release/preflight"
	"edged/task/ocr"
)

func TestAFolderOfPPOCRsModelsIsDraftedCheckedAndServed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	dir := filepath.Join(r.ModelsDir, "m")
	if err := os.CopyFS(dir, os.DirFS(testenv.Tool(t, "ocr/models"))); err != nil {
		t.Fatal(err)
	}
	found, err := fetch.Resolve(t.Context(), []string{dir}, fetch.Options{})
	if err != nil {
		t.Fatal(err)
	}
	d, err := draft.In(t.Context(), found.Home, found.Paths, engine.Options{Backend: "cpu"})
	if err != nil {
		t.Fatal(err)
	}
	text := d.Text + "shortest_side = 320\n"
	_, errCheck := preflight.Check(t.Context(), dir, []byte(text), preflight.Options{})
	page, errPage := ocr.Printed("Keep this gate closed", "Platform 47")
	if err := errors.Join(errCheck, errPage); err != nil {
		t.Fatal(err)
	}
	testmodel.Write(t, filepath.Join(dir, "model.toml"), text)
	r.start()

	frame := page.Image
	got, err := r.PredictFrame(t.Context(), "m", client.Frame{Pixels: frame.Data, Format: frame.Format, Width: frame.Width, Height: frame.Height})
	if err != nil || *got.Text != "Keep this gate closed\nPlatform 47" || len(got.Lines) != 2 || len(got.Lines[0].Polygon) != 4 {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := r.infer(); err == nil || !strings.Contains(err.Error(), "m:finder, m:reader, m:turner") {
		t.Errorf("tensors for the whole release: %v", err)
	}
}
