package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"edged/agent/internal/config"
	"edged/agent/internal/link"
	"edged/internal/cli"
	"edged/internal/disk"
	"edged/internal/human"
	"edged/telemetry"
)

const (
	daemonPatience = 10 * time.Second
	fullBytes      = 16 << 20
	tightBytes     = 512 << 20
)

// written is a time that no working clock is before.
var written = time.Date(2026, time.December, 1, 0, 0, 0, 0, time.UTC)

func userName() string {
	if u, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Geteuid())
}

func (p Patient) system(context.Context) []finding {
	var kernel unix.Utsname
	_ = unix.Uname(&kernel) // fails only for a bad pointer
	release, _ := os.ReadFile(filepath.Join(p.Root, "etc/os-release"))
	_, name, _ := strings.Cut(string(release), "PRETTY_NAME=")
	name, _, _ = strings.Cut(name, "\n")
	return []finding{good("edged %s for %s, on %s, Linux %s, %d cores, as the user %s", cli.Version, runtime.GOARCH,
		cmp.Or(strings.Trim(name, `"`), "an unknown system"), unix.ByteSliceToString(kernel.Release[:]), runtime.NumCPU(), userName())}
}

func (p Patient) configuration(context.Context) []finding {
	_, problem, err := config.NewSource(p.ConfigFile, p.StateDir).Start(link.Enrolled(p.StateDir))
	if err != nil {
		return []finding{failure.because("correct the file, or the daemon will not start", "%v", err)}
	}
	if problem != nil {
		return []finding{failure.because("correct the file; the daemon takes it when it is saved", "%v", problem)}
	}
	if _, err := os.Stat(config.Path(p.ConfigFile)); err != nil {
		return []finding{good("there is no %s, so the defaults apply", config.Path(p.ConfigFile))}
	}
	return []finding{good("%s is valid", config.Path(p.ConfigFile))}
}

func (p Patient) daemon(ctx context.Context) []finding {
	var status struct {
		Version  string
		Problems []string
		Models   []struct{ Name, Version, Variant, Backend, Problem string }
		Fleet    *struct {
			Connected bool
			Problem   string
		}
	}
	switch err := p.askStatus(ctx, &status); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ECONNREFUSED):
		return []finding{warning.because("run 'sudo systemctl start edged', or 'edged serve'", "nothing listens on %s", p.Socket)}
	case errors.Is(err, fs.ErrPermission):
		return []finding{failure.because("run 'sudo adduser "+userName()+" edged-apps', and log in again", "this user may not open %s", p.Socket)}
	case err != nil:
		return []finding{failure.because("see why in 'journalctl -u edged'", "%s does not answer: %v", p.Socket, err)}
	}
	found := []finding{good("version %s answers on %s", status.Version, p.Socket)}
	for _, m := range status.Models {
		if m.Problem != "" {
			status.Problems = append(status.Problems, m.Name+": "+m.Problem)
		}
		found = append(found, good("it serves %s %s (%s on %s)", m.Name, m.Version, m.Variant, m.Backend))
	}
	if status.Fleet != nil && !status.Fleet.Connected && status.Fleet.Problem != "" {
		status.Problems = append(status.Problems, "it is not connected: "+status.Fleet.Problem)
	}
	for _, problem := range status.Problems {
		found = append(found, warning.because("'journalctl -u edged' has the details", "%s", problem))
	}
	return found
}

func (p Patient) askStatus(ctx context.Context, status any) error {
	ctx, cancel := context.WithTimeout(ctx, daemonPatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://edged/v1/status", nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", p.Socket)
	}}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(status)
}

func (p Patient) sensors(context.Context) []finding {
	settings, _, _ := config.NewSource(p.ConfigFile, p.StateDir).Start(true) // another check reports a bad file
	r := telemetry.NewBoard(p.SysfsRoot).Read(time.Now(), settings.LimitC)
	found := []finding{good("%s, with %s of %s memory available", cmp.Or(r.Board, "unknown board"), human.Bytes(r.MemoryAvailableBytes), human.Bytes(r.MemoryTotalBytes))}
	const cool = "improve the cooling; until then edged serves lighter variants"
	switch t := r.Temperature; {
	case t == nil:
		found = append(found, warning.because("load the board's thermal driver, or in a container mount /sys; a virtual machine has no sensor",
			"no temperature sensor answers under %s, so heat is not managed", p.SysfsRoot))
	case t.Celsius >= t.LimitC:
		found = append(found, warning.because(cool, "%s reads %.1f °C, and its limit is %.0f °C", t.Sensor, t.Celsius, t.LimitC))
	default:
		found = append(found, good("%s reads %.1f °C, and its limit is %.0f °C", t.Sensor, t.Celsius, t.LimitC))
	}
	if r.UnderVoltage {
		found = append(found, warning.because("use a stronger power supply, or a shorter cable", "the board reports under-voltage"))
	} else if r.Throttled {
		found = append(found, warning.because(cool, "the board is throttling itself"))
	}
	for _, note := range r.Notes {
		found = append(found, good("%s", note))
	}
	return found
}

func (p Patient) clock(context.Context) []finding {
	var kernel unix.Timex
	state, err := unix.Adjtimex(&kernel)
	return []finding{judgeClock(time.Now(), err == nil && state == unix.TIME_ERROR)}
}

func judgeClock(now time.Time, unsynchronised bool) finding {
	const remedy = "run 'sudo timedatectl set-ntp true', or fit a clock battery"
	text := now.UTC().Format(time.RFC3339)
	switch {
	case now.Before(written):
		return warning.because(remedy, "it reads %s, which is before this program was written", text)
	case unsynchronised:
		return warning.because(remedy, "it reads %s, but nothing keeps it in time", text)
	}
	return good("it reads %s", text)
}

func (p Patient) disk(context.Context) []finding {
	folder := p.StateDir
	for errors.Is(unix.Access(folder, unix.F_OK), unix.ENOENT) && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder) // the daemon will make it there
	}
	space, err := disk.SpaceOf(folder)
	if err := cmp.Or(err, unix.Access(folder, unix.W_OK|unix.X_OK)); errors.Is(err, unix.EROFS) {
		return []finding{failure.because("put it on writable storage; if it was, look for storage errors in 'dmesg'", "%s is on a read-only file system", p.StateDir)}
	} else if err != nil {
		return []finding{failure.because("run this with sudo, or give the folder to the user that runs edged", "%s cannot write to %s: %v", userName(), p.StateDir, err)}
	}
	return judgeDisk(p.StateDir, space)
}

func judgeDisk(folder string, space disk.Space) (found []finding) {
	const remedy = "free some space: an update needs room beside the release that serves"
	switch free := space.FreeBytes; {
	case space.OutOfInodes:
		found = append(found, failure.because("delete some files", "%s has no inodes left", folder))
	case free < fullBytes:
		found = append(found, failure.because(remedy, "%s has only %s free", folder, human.Bytes(free)))
	case free < tightBytes:
		found = append(found, warning.because(remedy, "%s has only %s free", folder, human.Bytes(free)))
	default:
		found = append(found, good("%s has %s free", folder, human.Bytes(free)))
	}
	if space.MountFlags&unix.ST_NOEXEC != 0 {
		found = append(found, warning.because("mount it without noexec, or update with packages only", "programs cannot run from %s, so self-updates will be refused", folder))
	}
	return found
}
