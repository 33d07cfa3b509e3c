package selfupdate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"syscall"

	"edged/internal/logqueue"
)

const (
	maxTrialStarts = 3
	maxCrashes     = 5 // in a row, within one boot

	// The launcher tells a build what it is through these.
	envDigest   = "EDGED_BUILD"
	envLauncher = "EDGED_LAUNCHER"
	envPackaged = "EDGED_LAUNCHER_VERSION"

	// exitRestart is EX_TEMPFAIL, at which the unit starts the service again.
	exitRestart = 75
)

// Launcher is the packaged binary's part. Its user holds the state folder's lock.
type Launcher struct {
	StateDir   string
	Version    string   // its own
	WorkerArgs []string // lead this binary to Warden
	Log        *slog.Logger
}

// Launched reports whether a launcher started this process.
func Launched() bool { return os.Getenv(envDigest) != "" }

// Run replaces this process with the build that should serve. It returns if that is this one, or ctx has ended.
func (l Launcher) Run(ctx context.Context) {
	self, err := os.Executable()
	if err != nil {
		return
	}
	l.launch(bootID(), func(program string, r record) error {
		b := r.chosen()
		if r.Trial != nil {
			stop, err := startWarden(l, r)
			if err != nil {
				return err
			}
			defer stop()
		}
		l.Log.Info("starting a self-update", "version", b.Version, "packaged", l.Version, "on_trial", r.Trial != nil)
		logqueue.Stderr.Flush()
		if ctx.Err() != nil { // the build would never hear of the signal
			return nil
		}
		// The process keeps its ID, and so systemd's socket and watchdog.
		return syscall.Exec(program, os.Args, append(os.Environ(), envDigest+"="+b.Digest, envLauncher+"="+self, envPackaged+"="+l.Version))
	})
}

// launch tries builds until start succeeds, or only the package is left.
func (l Launcher) launch(boot string, start func(program string, r record) error) {
	f := folderIn(l.StateDir)
	r, err := f.load()
	if err != nil {
		l.Log.Error("running the packaged build, since the record of self-updates cannot be read", "cause", err)
		return
	}
	if r.Boot != boot && r.Trial == nil { // a power cut is no fault of a build that passed its trial
		r.Starts = 0
	}
	for r.Boot = boot; r.chosen() != nil; {
		b := r.chosen()
		if Compare(b.Version, l.Version) <= 0 && r.Trial == nil {
			break
		}
		if err = l.vet(f, r); err == nil {
			r.Starts++
			if err := f.save(r); err != nil && r.Trial != nil {
				l.Log.Error("putting off a trial, since its starts cannot be counted", "version", b.Version, "cause", err)
				r.Trial, r.Starts = nil, 0
				continue
			}
			if err = start(f.program(b), r); err == nil {
				return
			}
			err = fmt.Errorf("it cannot be started: %w", err)
		}
		l.Log.Error("rolling back a self-update", "version", b.Version, "reason", err)
		r.reject(err.Error())
		_ = f.save(r) // if not, the next start comes to the same verdict
	}
	if saved, err := f.load(); err == nil {
		f.collect(saved, l.Version)
	}
}

// vet says why the chosen build must not run.
func (l Launcher) vet(f folder, r record) error {
	b := r.chosen()
	_, err := os.Stat(f.path(b.SHA256, overdueFile))
	switch overdue := err == nil; {
	case Compare(b.Version, l.Version) <= 0:
		return errOvertaken(l.Version)
	case r.Trial != nil && overdue:
		return fmt.Errorf("it hung, and was neither healthy nor connected within %s", r.Deadline)
	case r.Trial != nil && r.Starts >= maxTrialStarts, r.Starts >= maxCrashes:
		return fmt.Errorf("it crashed or froze %d times in a row: 'edgectl logs' or the device's journal says how", r.Starts)
	}
	return checkProgram(f.program(b), b.SHA256)
}

func errOvertaken(packaged string) error {
	return fmt.Errorf("the installed package, version %s, is newer: push a later build", packaged)
}

func checkProgram(path, wantSHA256 string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var info syscall.Stat_t
	if err := syscall.Fstat(int(file.Fd()), &info); err != nil || int(info.Uid) != os.Geteuid() {
		return errors.New("its file belongs to another user, who could have changed it")
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != wantSHA256 {
		return errors.New("its file is no longer the one that was signed: check the device's storage")
	}
	return nil
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, every start counts
	return strings.TrimSpace(string(id))
}

// Relaunch ends this process in favour of a new start of the launcher. It returns only on failure.
func Relaunch() error {
	logqueue.Stderr.Flush()
	if os.Getenv("NOTIFY_SOCKET") != "" {
		os.Exit(exitRestart)
	}
	launcher, err := os.Getenv(envLauncher), error(nil)
	if !Launched() {
		launcher, err = os.Executable()
	}
	if err == nil {
		err = syscall.Exec(launcher, os.Args, slices.DeleteFunc(os.Environ(), func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			return name == envDigest || name == envLauncher || name == envPackaged || name == envWardenPID
		}))
	}
	return fmt.Errorf("restart for a self-update: %w: start 'edged serve' again", err)
}
