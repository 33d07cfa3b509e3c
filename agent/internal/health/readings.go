package health

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"edged/client"
	"edged/internal/disk"
	"edged/internal/protocol/problem"
	"edged/telemetry"
)

// renewalOverdue is far later than a device that reaches its controller renews its certificate.
const renewalOverdue = 7 * 24 * time.Hour

// Written is a time that no working clock is before.
var Written = time.Date(2026, time.December, 1, 0, 0, 0, 0, time.UTC)

// OfSensors finds what a board's reading shows besides the figures of a report.
func OfSensors(r telemetry.Reading) (found []problem.Problem) {
	if r.Temperature == nil {
		found = append(found, problem.New(problem.NoSensor, "", "no temperature sensor answers, so heat is not managed"))
	}
	if len(r.Ignored) > 0 {
		found = append(found, problem.New(problem.Sensor, "", "%s", strings.Join(r.Ignored, "; ")))
	}
	if r.FirmwareUnread {
		found = append(found, problem.New(problem.Firmware, "", "cannot ask the firmware whether it throttles"))
	}
	if r.MemoryError != nil {
		found = append(found, problem.New(problem.MemoryUnread, "", "cannot measure memory: %v", r.MemoryError))
	}
	if r.UnderVoltage {
		found = append(found, problem.New(problem.Voltage, "", "the supply voltage is too low"))
	}
	return found
}

// OfModels finds the models that have no worker, have left their back end, or do not follow their pin.
func OfModels(models []client.Model) (found []problem.Problem) {
	for _, m := range models {
		switch {
		case !m.Ready:
			found = append(found, problem.New(problem.Worker, m.Name, "%s: %s", m.Name, m.Problem))
		case m.Problem != "":
			found = append(found, problem.New(problem.Backend, m.Name, "%s: %s", m.Name, m.Problem))
		}
		if m.Pinned != "" && m.Pinned != m.Variant {
			found = append(found, problem.New(problem.Pin, m.Name, "%s is pinned to %s, which is not loaded", m.Name, m.Pinned))
		}
	}
	return found
}

// OfFileSystem finds what is wrong with the one that holds the state folder, apart from its free bytes.
func OfFileSystem(folder string, space disk.Space) (found []problem.Problem) {
	switch {
	case space.MountFlags&unix.ST_RDONLY != 0:
		found = append(found, problem.New(problem.Storage, "", "%s is on a read-only file system", folder))
	case space.OutOfInodes:
		full := problem.New(problem.Storage, "", "%s has no inodes left", folder)
		full.Remedy = "delete some files from its disk"
		found = append(found, full)
	}
	if space.MountFlags&unix.ST_NOEXEC != 0 {
		found = append(found, problem.New(problem.NoExec, "", "programs cannot run from %s, so self-updates will be refused", folder))
	}
	return found
}

// OfClock finds a clock that cannot be right.
func OfClock(now time.Time) []problem.Problem {
	if now.Before(Written) {
		return []problem.Problem{problem.New(problem.Clock, "", "the clock reads %s, which is before this program was written", now.UTC().Format(time.DateOnly))}
	}
	return nil
}

// OfCertificate judges the expiry of the device's certificate.
func OfCertificate(now, expiry time.Time) []problem.Problem {
	date := expiry.UTC().Format(time.DateOnly)
	switch {
	case expiry.Sub(now) >= renewalOverdue:
		return nil
	case expiry.Before(now):
		return []problem.Problem{problem.New(problem.Expired, "", "the device's certificate expired on %s", date)}
	}
	return []problem.Problem{problem.New(problem.Expiring, "", "the device's certificate expires on %s", date)}
}
