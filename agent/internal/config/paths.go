package config

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

const systemStateDir = "/var/lib/edged"

// isRoot also holds for the service's user, who takes the system's defaults too.
var isRoot = os.Geteuid() == 0 || ownsSystemState()

func ownsSystemState() bool {
	var folder syscall.Stat_t
	return syscall.Stat(systemStateDir, &folder) == nil && int(folder.Uid) == os.Geteuid()
}

func defaultFile() string {
	if dir := xdg("XDG_CONFIG_HOME", ".config"); dir != "" && !isRoot {
		return filepath.Join(dir, "edged.toml")
	}
	return "/etc/edged/edged.toml"
}

// StateDir returns chosen, or else the default folder for identity and releases.
func StateDir(chosen string) (string, error) {
	return pick(chosen, systemStateDir, xdg("XDG_STATE_HOME", ".local/state"), "--state-dir")
}

// Socket returns chosen, or else the default socket. Package client looks in the same places.
func Socket(chosen string) (string, error) {
	own := xdg("XDG_RUNTIME_DIR", ".local/state")
	if own != "" {
		own = filepath.Join(own, "edged.sock")
	}
	return pick(chosen, "/run/edged/edged.sock", own, "--socket")
}

func pick(chosen, forRoot, forUser, flag string) (string, error) {
	switch {
	case chosen != "":
		return chosen, nil
	case isRoot:
		return forRoot, nil
	case forUser != "":
		return forUser, nil
	}
	return "", errors.New("there is no home folder for the default of " + flag + ": give that flag or set HOME")
}

// xdg returns edged's folder under an XDG base folder, or "" if there is none.
func xdg(variable, underHome string) string {
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "edged")
	}
	if home := os.Getenv("HOME"); home != "" {
		return filepath.Join(home, underHome, "edged")
	}
	return ""
}
