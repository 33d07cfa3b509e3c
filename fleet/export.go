package fleet

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"edged/fleet/internal/folder"
	"edged/internal/durable"
)

// ExportOperator copies what an operator needs from the fleet in dir into a new folder, for
// another machine. With move, it then deletes the operator's folder from dir.
func ExportOperator(dir, to string, move bool) error {
	f, err := folder.Open(dir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(f.Path(folder.OperatorRoot)); err != nil {
		return fmt.Errorf("the operator's folder has already left %s: %w", dir, err)
	}
	from, fromErr := filepath.Abs(f.Path(folder.Operator))
	target, targetErr := filepath.Abs(to)
	if inside, err := filepath.Rel(from, target); errors.Join(fromErr, targetErr, err) != nil || filepath.IsLocal(inside) {
		return invalid{fmt.Errorf("choose a folder outside %s", from)}
	}
	if entries, err := os.ReadDir(to); len(entries) > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s exists and is not an empty folder: choose another", to)
	}
	copyFile := func(name string) error {
		data, err := os.ReadFile(f.Path(name))
		if err == nil {
			err = durable.MkdirAll(filepath.Dir(filepath.Join(to, name)), 0o700)
		}
		if err != nil {
			return err
		}
		return durable.WriteFile(filepath.Join(to, name), data, 0o600)
	}
	if err := fs.WalkDir(os.DirFS(dir), folder.Operator, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return copyFile(name)
	}); err != nil {
		return err
	}
	settings := fmt.Appendf(nil, "version = 1\n# Where the controller is reached from this machine.\nmqtt = %q\nhttp = %q\n", f.Addresses(f.MQTT)[0], f.Addresses(f.HTTP)[0])
	if err := errors.Join(copyFile(folder.Certificate), durable.WriteFile(filepath.Join(to, folder.Settings), settings, 0o644)); err != nil || !move {
		return err
	}
	return os.RemoveAll(f.Path(folder.Operator))
}
