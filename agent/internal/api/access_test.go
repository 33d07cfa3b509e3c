package api

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/internal/testenv"
)

const token = "0123456789abcdef"

// guarded serves one route of each access, on a socket that every user may open and on a port.
func guarded(t *testing.T) (path string, port *Port) {
	ok := func(_ *server, w http.ResponseWriter, _ *http.Request) error { return sendJSON(w, http.StatusOK, "ok") }
	server := newServer(new(server), []route{{http.MethodGet, "/use", inference, ok}, {http.MethodGet, "/manage", administration, ok}})
	t.Cleanup(func() { _ = server.Close() })
	socket, err := net.Listen("unix", "") // the kernel picks an abstract name, which has no permissions
	if err != nil {
		t.Fatal(err)
	}
	if port, err = ListenPort("127.0.0.1:0", token); err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(socket) }()
	go func() { _ = server.Serve(port) }()
	return socket.Addr().String(), port
}

// over returns a function that asks for a path, always on conn.
func over(t *testing.T, conn net.Conn, err error) func(path, authorization string) int {
	if err != nil {
		t.Fatal(err)
	}
	transport := &http.Transport{MaxConnsPerHost: 1, DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	t.Cleanup(transport.CloseIdleConnections)
	return func(path, authorization string) int {
		t.Helper()
		request, _ := http.NewRequest(http.MethodHead, "http://edged"+path, nil)
		request.Header.Set("Authorization", authorization)
		response, err := transport.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
}

func TestTheDaemonsOwnUserAdministers(t *testing.T) {
	path, _ := guarded(t)
	conn, err := net.Dial("unix", path)
	if code := over(t, conn, err)("/manage", ""); code != http.StatusOK {
		t.Errorf("got %d", code)
	}
}

func TestAnotherUserMayOnlyInfer(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Missing(t, "only root can connect as another user")
	}
	path, _ := guarded(t)
	var conn net.Conn
	dialled := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with its borrowed user
		const same, nobody = ^uintptr(0), 65534
		_, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, same, nobody, same)
		var err error = errno
		if errno == 0 {
			conn, err = net.Dial("unix", path)
			_, _, _ = syscall.RawSyscall(syscall.SYS_SETRESUID, same, 0, same)
		}
		dialled <- err
	}()
	err := <-dialled
	get := over(t, conn, err)
	if use, manage := get("/use", ""), get("/manage", "Bearer "+token); use != http.StatusOK || manage != http.StatusForbidden {
		t.Errorf("got %d and %d", use, manage)
	}
}

func TestThePortNeedsItsTokenAndNeverAdministers(t *testing.T) {
	_, port := guarded(t)
	conn, err := net.Dial("tcp", port.Addr().String())
	get := over(t, conn, err)
	expect := func(path, authorization string, want int) {
		t.Helper()
		if code := get(path, authorization); code != want {
			t.Errorf("%s with %q: got %d, want %d", path, authorization, code, want)
		}
	}
	for _, wrong := range []string{"", "Bearer", token, "Basic " + token, "Bearer " + token[1:], "Bearer " + token + "0"} {
		expect("/use", wrong, http.StatusUnauthorized)
	}
	expect("/nowhere", "", http.StatusUnauthorized)
	expect("/use", "bearer  "+token, http.StatusOK)
	expect("/manage", "Bearer "+token, http.StatusForbidden)
	port.SetToken("another")
	expect("/use", "Bearer "+token, http.StatusUnauthorized)
	expect("/use", "Bearer another", http.StatusOK)
	port.Revoke()
	expect("/use", "Bearer another", http.StatusUnauthorized)
}

func TestATokenIsMadeOnceOrReadAsWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "token")
	first, _ := LoadToken(path)
	again, err := LoadToken(path)
	if info, _ := os.Stat(path); err != nil || first != again || info.Mode().Perm() != 0o600 {
		t.Errorf("got %q and then %q, %v", first, again, err)
	}
	if got, err := LoadToken(testmodel.Write(t, path, "\ufeff "+token+" \r\n")); got != token {
		t.Errorf("got %q, %v", got, err)
	}
	for _, weak := range []string{"", "short", token + "\n" + token} {
		if _, err := LoadToken(testmodel.Write(t, path, weak)); err == nil || !strings.Contains(err.Error(), "at least 16") {
			t.Errorf("%q: got %v", weak, err)
		}
	}
}
