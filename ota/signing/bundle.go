package signing

import (
	"archive/tar"
	"context"
	"errors"
	"io"

	"edged/internal/format"
	"edged/ota/internal/blob"
	"edged/ota/internal/bundle"
)

// WriteBundle writes the draft as one file, after the header that Repository.SealBundle made for it.
func (d Draft) WriteBundle(ctx context.Context, w io.Writer, sealed []byte, progress func(done, total int64)) error {
	var header bundle.Header
	if err := format.Unmarshal(sealed, bundle.Version, &header); err != nil {
		return err
	}
	packed, indexData, err := d.pack(ctx)
	if err != nil {
		return err
	}
	defer packed.Close()
	if string(indexData) != string(header.Index) {
		return errors.New("the release's files changed after they were signed: try again once they are written")
	}
	blobs, err := packed.Walk()
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	add := func(name string, data []byte) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o644}); err != nil {
			return err
		}
		_, err := archive.Write(data)
		return errors.Join(err, ctx.Err())
	}
	if err := add(bundle.HeaderName, sealed); err != nil {
		return err
	}
	for _, b := range blobs {
		content, err := b.Content()
		if err == nil {
			err = add(b.Hash.Path(), blob.Encode(content))
		}
		if err != nil {
			return err
		}
		if progress != nil {
			progress(b.Done, packed.Index.Size())
		}
	}
	return archive.Close()
}
