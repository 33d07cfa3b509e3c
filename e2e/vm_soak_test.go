//go:build soak

package e2e

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edged/internal/testenv"
)

// vmPatience allows for software emulation on a busy machine.
const vmPatience = 20 * time.Minute

// hostAddress is where a guest finds the host's loopback ports.
const hostAddress = "10.0.2.2"

// machine is a virtual machine from packaging/deb/vm-image.sh, and its root shell.
type machine struct {
	t     *testing.T
	dir   string
	qemu  *exec.Cmd
	shell net.Conn
	lines *bufio.Scanner
}

func newMachine(t *testing.T) *machine {
	dir, err := os.MkdirTemp("", "vm") // a socket's path must be short
	must(t, err)
	m := &machine{t: t, dir: dir}
	t.Cleanup(func() {
		if t.Failed() && m.qemu != nil {
			journal, _ := m.try("journalctl --no-pager -u 'edge*' | tail -150")
			t.Log(journal)
		}
		m.cutPower()
		_ = os.RemoveAll(dir)
	})
	run(t, "cp", "--sparse=always", testenv.Tool(t, "vm/disk.img"), dir).want(0)
	m.boot()
	return m
}

func (m *machine) boot() {
	m.t.Helper()
	socket, debug := filepath.Join(m.dir, "shell"), filepath.Join(m.dir, "debug")
	m.t.Log("booting; to look around: socat -,rawer UNIX:" + debug)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	must(m.t, err)
	defer listener.Close()
	m.qemu = exec.Command("qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-smp", "1", "-m", "1024", "-nodefaults", "-display", "none",
		"-kernel", testenv.Tool(m.t, "vm/vmlinuz"), "-initrd", testenv.Tool(m.t, "vm/initrd.img"),
		"-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off systemd.debug_shell=ttyS2",
		"-drive", "format=raw,if=virtio,file="+filepath.Join(m.dir, "disk.img"),
		"-nic", "user,model=virtio-net-pci,ipv6=off", "-device", "virtio-rng-pci",
		"-serial", "file:"+filepath.Join(m.dir, "console"), "-serial", "unix:"+socket, "-serial", "unix:"+debug+",server=on,wait=off")
	m.qemu.Stderr = m.t.Output()
	must(m.t, m.qemu.Start())
	must(m.t, listener.SetDeadline(time.Now().Add(patience)))
	m.shell, err = listener.Accept()
	must(m.t, err)
	m.lines = bufio.NewScanner(m.shell)
	if _, _, err := m.readUntil("booted"); err != nil {
		m.t.Fatalf("the machine did not boot: %v\n%s", err, read(m.t, filepath.Join(m.dir, "console")))
	}
}

// cutPower loses whatever the guest had not written to its disk.
func (m *machine) cutPower() {
	if m.qemu != nil {
		_ = m.qemu.Process.Kill() // Wait reports only the signal
		_ = m.qemu.Wait()
		m.qemu = nil
	}
}

func (m *machine) readUntil(mark string) (before, after string, err error) {
	_ = m.shell.SetDeadline(time.Now().Add(vmPatience)) // a closed connection fails the read too
	for m.lines.Scan() {
		text, rest, found := strings.Cut(m.lines.Text(), mark)
		if before += text + "\n"; found {
			return strings.TrimSpace(before), rest, nil
		}
	}
	return before, "", fmt.Errorf("the shell fell silent: %w", m.lines.Err())
}

func (m *machine) try(script string) (output string, ok bool) {
	fmt.Fprintf(m.shell, "(set -e\n%s\n) </dev/null 2>&1 | cat; echo \"@exit ${PIPESTATUS[0]}\"\n", script)
	output, code, err := m.readUntil("@exit ")
	if err != nil {
		return output + err.Error(), false
	}
	return output, code == "0"
}

// sh runs a script that must succeed and print each of wants.
func (m *machine) sh(script string, wants ...string) string {
	m.t.Helper()
	output, ok := m.try(script)
	m.t.Logf("# %.300s\n%s", script, output)
	for _, want := range wants {
		ok = ok && strings.Contains(output, want)
	}
	if !ok {
		m.t.Errorf("that failed, or did not print %q", wants)
	}
	return output
}

// await repeats a command until it succeeds.
func (m *machine) await(command string) {
	m.t.Helper()
	output, ok := m.try(fmt.Sprintf("until %s; do [ $SECONDS -lt $((${began:=$SECONDS} + %.0f)) ]; sleep 3; done", command, 0.9*vmPatience.Seconds()))
	if m.t.Logf("# until %.300s\n%.300s", command, output); !ok {
		m.t.Fatal("that never succeeded")
	}
}
