package e2e

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"edged/client"
	"edged/internal/protocol/boardreport"
)

func TestReportBesideADaemonUntilCtrlC(t *testing.T) {
	t.Parallel()
	edged, dir, temporary := filepath.Join(binDir, "edged"), t.TempDir(), t.TempDir()
	socket, config := filepath.Join(dir, "s"), filepath.Join(dir, "edged.toml")
	write(t, config, nil)
	flags := []string{"--socket", socket, "--config", config, "--state-dir", filepath.Join(dir, "state"), "--sysfs-root", filepath.Join(dir, "sys")}
	start(t, "edged", append([]string{"serve", "--backend", "cpu"}, flags...)...)
	daemon := client.New(socket)
	defer daemon.Close()
	answers := func() bool {
		_, err := daemon.Status(t.Context())
		return err == nil
	}
	within(t, patience, "the daemon answers", answers)
	run(t, edged, append([]string{"report", "--duration", "2s"}, flags...)...).want(2, "use 10s to 1h")

	var out bytes.Buffer
	report := exec.CommandContext(t.Context(), edged, append([]string{"report", "--json", "--duration", "119s"}, flags...)...)
	report.Env = append(os.Environ(), "TMPDIR="+temporary, "VK_DRIVER_FILES="+filepath.Join(dir, "none.json"), "VK_ICD_FILENAMES="+filepath.Join(dir, "none.json"))
	report.Stdout = &out
	report.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	progress, err := report.StderrPipe()
	must(t, err)
	must(t, report.Start())
	for lines := bufio.NewScanner(progress); lines.Scan() && !strings.Contains(lines.Text(), "language in"); {
		t.Log(lines.Text())
	}
	must(t, syscall.Kill(-report.Process.Pid, syscall.SIGINT)) // as a terminal does, to the whole group
	rest, err := io.ReadAll(progress)
	must(t, err)
	if err := report.Wait(); report.ProcessState.ExitCode() != 1 || !strings.Contains(string(rest), "interrupted") {
		t.Errorf("%v: %s", err, rest)
	}

	r, err := boardreport.Parse(out.Bytes())
	must(t, err)
	_, isTimed := r.Timed(boardreport.CPU, boardreport.Dense, boardreport.FP32)
	if !isTimed || !r.Interrupted || !r.Board.DaemonRunning || r.Failures() > 0 || r.Backends[1].Unavailable == "" || strings.Contains(out.String(), dir) {
		t.Error(out.String())
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 || !answers() {
		t.Errorf("it left %v, or the daemon no longer answers", left)
	}
}
