package relay

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"edged/internal/protocol"
	"edged/ota"
	"edged/ota/repository"
	"edged/ota/signing"
)

// oneOwner is a fleet in which only the device "owner" has a release.
type oneOwner struct{ release ota.Release }

func (oneOwner) IsMember(string) bool { return true }

func (o oneOwner) Entitled(device string) []ota.Release {
	if device != "owner" {
		return nil
	}
	return []ota.Release{o.release}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyMetadataIsSentToADeviceWithoutTheRelease(t *testing.T) {
	dir := t.TempDir()
	keys := t.TempDir()
	must(t, repository.Create(dir, keys, keys, ""))
	repo, err := repository.Open(dir, keys)
	must(t, err)
	signer, err := signing.OpenSigner(keys, "")
	must(t, err)
	draft := signing.Draft{Dir: t.TempDir(), ModelTOML: []byte("name = 'm'\nversion = '1'\n[[variant]]\nfile = 'm.onnx'\n")}
	must(t, os.WriteFile(filepath.Join(draft.Dir, "m.onnx"), make([]byte, 1000), 0o600))
	release, err := signer.Publish(t.Context(), repo, draft, nil)
	must(t, err)
	r := Relay{Repository: repo, access: repository.NewAccess(repo, oneOwner{release})}

	paths, err := fs.Glob(os.DirFS(dir), "*/*/*")
	if len(paths) < 4 {
		t.Fatalf("the release's files are %v (%v)", paths, err)
	}
	buffer := make([]byte, protocol.MaxPiece)
	ask := func(device, path string) (protocol.Piece, error) {
		return r.answer(fetch{Fetch: protocol.Fetch{Path: path}, device: device}, buffer)
	}
	_, err = ask("other", "metadata/timestamp.json")
	must(t, err)
	for _, path := range paths {
		_, err = ask("owner", path)
		must(t, err)
		piece, err := ask("other", path)
		if !errors.Is(err, repository.ErrNotAssigned) || piece.Outcome != protocol.Unreadable || string(piece.Data) != protocol.NotAssigned {
			t.Errorf("%s gave %+v, %v", path, piece, err)
		}
	}
}
