package update

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"edged/agent/internal/testmodel"
	"edged/internal/protocol"
	"edged/ota/repository"
	"edged/ota/signing"
)

func (b *board) attachment(t *testing.T, o *operator) Attachment {
	dir, scratch := t.TempDir(), repository.Scratch(t.TempDir())
	testmodel.Write(t, filepath.Join(dir, "m.onnx"), "weights")
	files, err := signing.OpenAttachment(t.Context(), dir, []string{"m.onnx"})
	must(t, err)
	defer files.Close()
	must(t, files.Upload(t.Context(), func(_ context.Context, contents [][]byte) error { return scratch.Put(contents) }, nil))
	request := protocol.Request{ID: "R"}
	request.Attachment, err = o.signer.Attach(files, request)
	must(t, err)
	a, err := b.Attachment(t.Context(), func(ctx context.Context, path string, limit int64) ([]byte, error) {
		if name, isAttached := strings.CutPrefix(path, protocol.RequestPath("R", "")); isAttached {
			return fs.ReadFile(scratch, name)
		}
		return o.source(ctx, path, limit)
	}, request)
	must(t, err)
	return a
}

func TestAnAttachmentIsGoneBeforeAReleaseLoads(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		a := b.attachment(t, o)
		synctest.Wait()
		inUse, ended := make(chan string), make(chan error)
		go func() {
			ended <- a.Use(t.Context(), nil, func(ctx context.Context, dir string) error {
				inUse <- dir
				<-ctx.Done()
				return ctx.Err()
			})
		}()
		dir := <-inUse
		b.with(func() {
			b.onLoad = func() {
				if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
					t.Errorf("the attachment still takes room: %v", err)
				}
				if err := a.Use(t.Context(), nil, nil); !errors.Is(err, ErrUpdating) {
					t.Errorf("during an update: %v", err)
				}
			}
		})
		b.install(o, o.push("1", testmodel.Binary("Add", 1)))
		if err := <-ended; !errors.Is(err, ErrUpdating) {
			t.Errorf("the work ended with %v", err)
		}
		synctest.Wait()
		must(t, a.Use(t.Context(), nil, func(context.Context, string) error { return nil }))
	})
}
