package doctor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"edged/agent/internal/config"
	"edged/agent/internal/health"
	"edged/agent/internal/link"
	"edged/internal/cli"
	"edged/internal/disk"
	"edged/internal/human"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
	"edged/telemetry"
)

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
	_, fault, err := config.NewSource(p.ConfigFile, p.StateDir).Start(link.Enrolled(p.StateDir))
	if err != nil {
		refused := problem.New(problem.Config, config.Path(p.ConfigFile), "%v", err)
		return []finding{withRemedy(refused, "correct the file, or the daemon will not start")}
	}
	if fault != nil {
		return []finding{problem.New(problem.Config, config.Path(p.ConfigFile), "%v", fault)}
	}
	if _, err := os.Stat(config.Path(p.ConfigFile)); err != nil {
		return []finding{good("there is no %s, so the defaults apply", config.Path(p.ConfigFile))}
	}
	return []finding{good("%s is valid", config.Path(p.ConfigFile))}
}

func (p Patient) sensors(context.Context) []finding {
	settings, _, _ := config.NewSource(p.ConfigFile, p.StateDir).Start(true) // another check reports a bad file
	r := telemetry.NewBoard(p.SysfsRoot).Read(time.Now(), settings.LimitC)
	found := []finding{good("%s, with %s of %s memory available", cmp.Or(r.Board, "unknown board"), human.Bytes(r.MemoryAvailableBytes), human.Bytes(r.MemoryTotalBytes))}
	report := protocol.Report{Vitals: protocol.Vitals{Throttled: r.Throttled}}
	if t := r.Temperature; t != nil {
		report.TemperatureC = &t.Celsius
		report.LimitC = &t.LimitC
	}
	if t := r.Temperature; t != nil && t.Celsius < t.LimitC {
		found = append(found, good("%s reads %.1f °C, and its limit is %.0f °C", t.Sensor, t.Celsius, t.LimitC))
	}
	if r.Watts != nil {
		found = append(found, good("the %s sensor reads %.1f W", r.PowerSensor, *r.Watts))
	}
	found = append(found, p.mailbox()...)
	return append(found, problem.Visible(slices.Concat(problem.InReport(report, nil), health.OfSensors(r)))...)
}

// mailbox looks at the nodes through which a Raspberry Pi's firmware tells of throttling. Either will do, and
// reading is enough: newer systems give the group video only the first, and keep the second for root.
func (p Patient) mailbox() []finding {
	nodes := p.find("dev/vcio_gencmd", "dev/vcio")
	for _, node := range nodes {
		if unix.Access(node, unix.R_OK) == nil {
			return []finding{good("%s may use %s", userName(), node)}
		}
	}
	var info unix.Stat_t
	if len(nodes) == 0 || unix.Stat(nodes[0], &info) != nil {
		return nil
	}
	denied := problem.New(problem.Firmware, nodes[0], "%s may not use %s", userName(), nodes[0])
	return []finding{withRemedy(denied, cmp.Or(joinGroup(info), denied.Remedy))}
}

// joinGroup is the remedy for a node that its group may read, or else empty.
func joinGroup(node unix.Stat_t) string {
	group, err := user.LookupGroupId(strconv.Itoa(int(node.Gid)))
	if err != nil || node.Gid == 0 || node.Mode&unix.S_IRGRP == 0 {
		return ""
	}
	return "run 'sudo adduser " + userName() + " " + group.Name + "', and restart edged"
}

func (p Patient) clock(context.Context) []finding {
	var kernel unix.Timex
	state, err := unix.Adjtimex(&kernel)
	return []finding{judgeClock(time.Now(), err == nil && state == unix.TIME_ERROR)}
}

func judgeClock(now time.Time, unsynchronised bool) finding {
	if wrong := health.OfClock(now); wrong != nil {
		return wrong[0]
	}
	text := now.UTC().Format(time.RFC3339)
	if unsynchronised { // only the doctor can tell: the service may not make that system call
		return bad(problem.Clock, "the clock reads %s, but nothing keeps it in time", text)
	}
	return good("it reads %s", text)
}

func (p Patient) disk(context.Context) []finding {
	folder := p.StateDir
	for errors.Is(unix.Access(folder, unix.F_OK), unix.ENOENT) && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder) // the daemon will make it there
	}
	space, err := disk.SpaceOf(folder)
	err = cmp.Or(err, unix.Access(folder, unix.W_OK|unix.X_OK))
	if err != nil && !errors.Is(err, unix.EROFS) { // the file system's flags show that one
		denied := bad(problem.Storage, "%s cannot write to %s: %v", userName(), p.StateDir, err)
		return []finding{withRemedy(denied, "run this with sudo, or give the folder to the user that runs edged")}
	}
	return judgeDisk(p.StateDir, space)
}

func judgeDisk(folder string, space disk.Space) []finding {
	report := protocol.Report{Vitals: protocol.Vitals{DiskFreeBytes: space.FreeBytes, DiskTotalBytes: space.TotalBytes}}
	found := problem.Visible(slices.Concat(problem.InReport(report, nil), health.OfFileSystem(folder, space)))
	if len(found) == 0 {
		return []finding{good("%s has %s free", folder, human.Bytes(space.FreeBytes))}
	}
	return found
}
