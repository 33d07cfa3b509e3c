// Package folder lays out a fleet's folder and reads its settings.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"edged/fleet/ca"
	"edged/internal/disk"
	"edged/internal/format"
	"edged/internal/plaintext"
	"edged/internal/protocol/pki"
	"edged/internal/tomlfile"
)

// Paths in the folder. The controller reads nothing under Operator, and the operator's client nothing under Controller.
const (
	Settings    = "fleet.toml"
	Certificate = "ca.crt"
	Repository  = "repository"
	Attachments = "attachments" // of the requests in progress; no backup has them

	Operator     = "operator"
	OperatorRoot = Operator + "/root.json"
	APIToken     = Operator + "/api-token"

	Controller   = "controller"
	AuthorityKey = Controller + "/ca.key"
	Database     = Controller + "/fleet.db"
	BrokerState  = Controller + "/broker"
	lockFile     = Controller + "/lock"
)

const settingsVersion = 1

// Folder is a fleet's folder, and the addresses in its settings.
type Folder struct {
	Dir        string
	MQTT, HTTP Listen
	Advertise  []string
	Operation
}

// Path returns the full path of one of the names above.
func (f Folder) Path(name string) string { return filepath.Join(f.Dir, name) }

// Open reads the settings in dir.
func Open(dir string) (Folder, error) {
	f := Folder{Dir: dir}
	data, err := plaintext.ReadFile(f.Path(Settings), tomlfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return f, fmt.Errorf("there is no fleet in %s: create one with 'edgectl init', or name another folder with --dir or EDGECTL_DIR", dir)
	}
	if err != nil {
		return f, err
	}
	if err := f.parse(data); err != nil {
		return f, fmt.Errorf("%s: %w", f.Path(Settings), err)
	}
	return f, nil
}

// OpenWithAuthority also loads the certificate authority, whose key only the controller's machine has.
func OpenWithAuthority(dir string) (f Folder, authority ca.Authority, err error) {
	if f, err = Open(dir); err != nil {
		return f, authority, err
	}
	if authority.Certificate, err = pki.LoadCertificate(f.Path(Certificate)); err != nil {
		return f, authority, err
	}
	authority.Key, err = pki.LoadKey(f.Path(AuthorityKey))
	return f, authority, err
}

func (f *Folder) parse(data []byte) error {
	top, err := tomlfile.Parse(data)
	if err != nil {
		return err
	}
	if err := format.Check(top.Int("version", settingsVersion, 1, 1<<30), settingsVersion); err != nil {
		return err
	}
	listen := func(key string) Listen {
		address, err := ParseListen(top.String(key, ""))
		if err != nil {
			top.Refuse(key, "%w", err)
		} else if address.Port == 0 {
			top.Refuse(key, "needs a fixed port, which devices remember")
		}
		return address
	}
	f.MQTT, f.HTTP = listen("mqtt"), listen("http")
	f.parseOperation(top)
	for _, text := range texts(top, "advertise") {
		host, err := ParseHost(text)
		if err != nil {
			top.Refuse("advertise", "%w", err)
		}
		f.Advertise = append(f.Advertise, host)
	}
	return top.Err()
}

// Lock fails if another controller is using the folder. Closing the file unlocks it.
func (f Folder) Lock() (*os.File, error) {
	file, err := os.OpenFile(f.Path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := disk.TryLock(file); err != nil {
		_ = file.Close()
		if errors.Is(err, disk.ErrLocked) {
			return nil, fmt.Errorf("another 'edgectl serve' is already running in %s: use that one, or stop it first", f.Dir)
		}
		return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	return file, nil
}
