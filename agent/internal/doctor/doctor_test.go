package doctor

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"edged/agent/internal/health"
	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
	"edged/internal/disk"
	"edged/internal/protocol/problem"
)

// miscounting is a driver that gets one number wrong.
type miscounting struct{ worker.Worker }

func (m miscounting) Run(ctx context.Context, call worker.Call) (worker.Result, error) {
	result, err := m.Worker.Run(ctx, call)
	result.Outputs[0].Data[41]++
	return result, err
}

// examine runs the doctor on a machine with these files, whose Vulkan worker is made from a CPU one.
func examine(t *testing.T, files map[string]string, vulkan func(worker.Worker) (worker.Worker, error), wants ...string) error {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		testmodel.Write(t, filepath.Join(root, name), content)
	}
	var out strings.Builder
	err := Patient{ConfigFile: root + "/edged.toml", StateDir: root + "/state", Socket: "absent", SysfsRoot: root + "/sys", Root: root,
		Start: func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
			w, err := worker.InProcess(ctx, worker.Spec{Dir: spec.Dir, Variants: spec.Variants, Backend: worker.CPU})
			if err == nil && spec.Backend == worker.Vulkan {
				return vulkan(w)
			}
			return w, err
		}}.Examine(t.Context(), &out)
	for _, want := range wants {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
	if problems := len(regexp.MustCompile(`\n(note|warn|FAIL) `).FindAllString(out.String(), -1)); problems != strings.Count(out.String(), "Remedy: ") {
		t.Errorf("not every problem has a remedy in\n%s", &out)
	}
	return err
}

func TestABareMachineCanServeAndIsToldWhatItLacks(t *testing.T) {
	err := examine(t, map[string]string{"edged.toml": ""}, func(worker.Worker) (worker.Worker, error) { return nil, errors.New("no driver") },
		`warn +daemon +nothing listens`, `warn +driver .*\n.*apt install libvulkan1`, `warn +devices`, `ok +cpu`, `warn +vulkan .*no driver`,
		`note +sensors .*\[no_sensor\]`, `warn +certificates .*not enrolled`, `can serve`)
	if err != nil {
		t.Error(err)
	}
}

func TestAHotBoardIsWarnedAndCanServe(t *testing.T) {
	err := examine(t, map[string]string{"edged.toml": "", "sys/class/thermal/thermal_zone0/temp": "120000"},
		func(w worker.Worker) (worker.Worker, error) { return w, nil },
		`warn +sensors .*120.0 °C.*\[hot\]`, `can serve \(failures: 0`)
	if err != nil {
		t.Error(err)
	}
}

func TestOnlyWhatKeepsADeviceFromWorkingFails(t *testing.T) {
	for want, codes := range map[string][]string{
		"warn": {problem.Voltage, problem.Throttled, problem.Errors, problem.Update, problem.Assignment, problem.Withdrawn, problem.Disk},
		"fail": {problem.Model, problem.Worker, problem.Store, problem.Link, problem.Expired},
	} {
		for _, code := range codes {
			if got := verdictOn(bad(code, "some text")); got != want {
				t.Errorf("%s gets %s, want %s", code, got, want)
			}
		}
	}
}

func TestFaultsFail(t *testing.T) {
	err := examine(t, map[string]string{
		"edged.toml": "[thermal]\nlimt_c = 1", "state/identity/enrolment.json": "\x1b[2J",
		"usr/lib/aarch64-linux-gnu/libvulkan.so.1": "", "usr/share/vulkan/icd.d/broadcom_icd.armv8l.json": "", "dev/dri/renderD128": "",
	}, func(w worker.Worker) (worker.Worker, error) { return miscounting{w}, nil },
		`FAIL +config .*line 2.*did you mean limit_c`, `ok +driver .*drivers broadcom\n`, `ok +devices .*renderD128`, `FAIL +vulkan .*wrong result`,
		`FAIL +certificates`, `^[^\x1b]*$`)
	if err == nil || !strings.Contains(err.Error(), "failures: 3") {
		t.Errorf("got %v", err)
	}
}

func TestJudgements(t *testing.T) {
	written := health.Written
	for want, got := range map[string]finding{
		"note the clock reads 1970": judgeClock(time.Unix(0, 0), false),
		"nothing keeps it":          judgeClock(written, true),
		"ok it reads":               judgeClock(written, false),
		"fail only 4.0 MiB":         judgeDisk("d", disk.Space{FreeBytes: 4 << 20, TotalBytes: 1 << 30})[0],
		"no inodes":                 judgeDisk("d", disk.Space{FreeBytes: 4 << 30, OutOfInodes: true})[0],
		"noexec":                    judgeDisk("d", disk.Space{MountFlags: unix.ST_NOEXEC})[0],
		"read-only":                 judgeDisk("d", disk.Space{MountFlags: unix.ST_RDONLY})[0],
		"expired on 2026":           judgeExpiry(written.Add(time.Hour), written),
		"warn the device's":         judgeExpiry(written.Add(-time.Hour), written),
		"udev rule":                 judgeNode("n", unix.Stat_t{Mode: 0o600}, false),
		"sudo adduser":              judgeNode("n", unix.Stat_t{Mode: 0o660, Gid: 1}, false),
	} {
		if text := verdictOn(got) + " " + got.Text + " " + got.Remedy; !strings.Contains(text, want) {
			t.Errorf("got %q, want %q", text, want)
		}
	}
}
