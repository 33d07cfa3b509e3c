package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	nobody       = 65534
	startTimeout = 90 * time.Second
)

// Program returns the path of a program from a Debian package, which need not be on the PATH.
func Program(t testing.TB, name, debianPackage string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, pattern := range []string{"/usr/sbin/", "/usr/lib/postgresql/*/bin/"} {
		if found, _ := filepath.Glob(pattern + name); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	Missing(t, "%s is missing: install the package %s", name, debianPackage)
	return ""
}

// FreeAddress returns a port on loopback that nothing was using.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// loopbacks counts the addresses that OwnLoopback has given out.
var loopbacks atomic.Uint32

// OwnLoopback returns port 0 of a loopback address that no parallel test has, in this process or most likely any other.
// A fleet's Init frees the ports that it picks, so on a shared address another test could pick them too.
func OwnLoopback() string {
	pid := os.Getpid()
	return fmt.Sprintf("127.%d.%d.%d:0", 1+pid/256%250, pid%256, 1+loopbacks.Add(1)%250)
}

// Postgres starts a server that lasts as long as the test, and returns the URL of its empty database.
func Postgres(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "postgres") // another user must reach it, by a path short enough for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(Program(t, name, "postgresql"), args...)
		if cmd.Dir = dir; os.Geteuid() == 0 { // it refuses to run as root
			_ = os.Chown(dir, nobody, nobody) // initdb reports a folder that it cannot use
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return cmd
	}
	if out, err := command("initdb", "-D", "data", "-U", "edged", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	server := command("postgres", "-D", "data", "-k", dir, "-p", "5432", "-h", "", "-F")
	server.Stderr = t.Output()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT)
		_ = server.Wait()
	})
	for deadline := time.Now().Add(startTimeout); command("pg_isready", "-q", "-h", dir, "-p", "5432", "-U", "edged", "-d", "postgres").Run() != nil; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("PostgreSQL did not start")
		}
	}
	return fmt.Sprintf("postgres://edged@/postgres?host=%s&port=5432", dir)
}
