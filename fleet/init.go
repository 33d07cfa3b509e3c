package fleet

import (
	"cmp"
	"io/fs"

	"edged/fleet/internal/folder"
)

// InitOptions describes a new fleet. The zero value listens on ports 8883 and 8443 of every interface.
type InitOptions struct {
	MQTT, HTTP string   // HOST:PORT to listen on; port 0 picks a free one for good
	Advertise  []string // hosts by which devices reach the controller
	Passphrase string   // encrypts the operator's keys, if set
}

// Init creates a fleet's folder. It never replaces one.
func Init(dir string, options InitOptions) (err error) {
	f := folder.Folder{Dir: dir}
	if f.MQTT, err = folder.ParseListen(cmp.Or(options.MQTT, ":8883")); err != nil {
		return invalid{err}
	}
	if f.HTTP, err = folder.ParseListen(cmp.Or(options.HTTP, ":8443")); err != nil {
		return invalid{err}
	}
	for _, text := range options.Advertise {
		host, err := folder.ParseHost(text)
		if err != nil {
			return invalid{err}
		}
		f.Advertise = append(f.Advertise, host)
	}
	return f.Create(options.Passphrase)
}

// invalid marks a wrong argument. It matches fs.ErrInvalid.
type invalid struct{ error }

func (invalid) Is(target error) bool { return target == fs.ErrInvalid }
