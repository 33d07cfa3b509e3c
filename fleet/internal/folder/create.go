package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/pelletier/go-toml/v2"

	"edged/fleet/ca"
	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/durable"
	"edged/internal/protocol/pki"
	"edged/ota/repository"
)

// Create fills a new fleet's folder. It touches nothing that is already there.
func (f Folder) Create(passphrase string) (err error) {
	if err := f.fixPorts(); err != nil {
		return err
	}
	for _, name := range []string{Settings, Certificate, Operator, Controller, Repository} {
		if _, err := os.Lstat(f.Path(name)); err == nil {
			return fmt.Errorf("%s already exists, and a fleet's keys are never overwritten: run 'edgectl serve' to use that fleet, or choose another folder with --dir", f.Path(name))
		}
	}
	if err := durable.MkdirAll(f.Dir, 0o700); err != nil {
		return err
	}
	// Mkdir is exclusive: of two that race, one stops here and removes nothing.
	if err := os.Mkdir(f.Path(Operator), 0o700); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			for _, name := range []string{Certificate, Controller, Repository, Operator} {
				_ = os.RemoveAll(f.Path(name))
			}
		}
	}()
	if err := os.Mkdir(f.Path(Controller), 0o700); err != nil {
		return err
	}
	if err := errors.Join(
		f.createAuthority(),
		f.createDatabase(),
		repository.Create(f.Path(Repository), f.Path(Controller), f.Path(Operator), passphrase),
	); err != nil {
		return err
	}
	return f.writeSettings()
}

// fixPorts replaces port 0 with a free one, since devices remember it.
func (f *Folder) fixPorts() error {
	for _, address := range []*Listen{&f.MQTT, &f.HTTP} {
		if address.Port != 0 {
			continue
		}
		listener, err := address.Bind()
		if err != nil {
			return err
		}
		defer listener.Close() // held until both are chosen, so that they differ
		bound, err := ParseListen(listener.Addr().String())
		if err != nil {
			return err
		}
		address.Port = bound.Port
	}
	if f.MQTT == f.HTTP {
		return fmt.Errorf("MQTT and HTTP cannot share %s: give each its own port", f.MQTT)
	}
	return nil
}

func (f Folder) createAuthority() error {
	authority, err := ca.New()
	if err != nil {
		return err
	}
	return errors.Join(pki.SaveKey(f.Path(AuthorityKey), authority.Key), pki.SaveCertificate(f.Path(Certificate), authority.Certificate.Raw))
}

func (f Folder) createDatabase() error {
	const private fs.FileMode = 0o600
	token := api.NewToken()
	if err := errors.Join(durable.WriteFile(f.Path(APIToken), []byte(token+"\n"), private), durable.WriteFile(f.Path(Database), nil, private)); err != nil {
		return err
	}
	db, err := store.Open(context.Background(), f.Path(Database))
	if err != nil {
		return err
	}
	return errors.Join(db.AddHolder(context.Background(), token, api.Operator, api.Operator), db.Close())
}

func (f Folder) writeSettings() error {
	data, err := toml.Marshal(struct {
		Version   int      `toml:"version"`
		MQTT      string   `toml:"mqtt" comment:"Where the controller listens. Enrolled devices remember the MQTT port."`
		HTTP      string   `toml:"http"`
		Advertise []string `toml:"advertise" comment:"The hosts that new devices are told to dial. Empty means the host above, or else this machine's addresses and name."`
	}{settingsVersion, f.MQTT.String(), f.HTTP.String(), f.Advertise})
	if err != nil {
		return err
	}
	return durable.WriteFile(f.Path(Settings), data, 0o644)
}
