package e2e

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"edged/internal/testenv"
)

// external runs the whole suite on Mosquitto and PostgreSQL, as 'make soak-fleet' does.
var external = os.Getenv("EDGED_E2E_EXTERNAL") != ""

func (c *controller) configure(settings string) {
	path := filepath.Join(c.dir, "fleet.toml")
	write(c.t, path, append(read(c.t, path), settings...))
}

// startBroker runs another project's server until it is killed or the test ends.
func startBroker(t *testing.T, address, program string, args ...string) (kill func()) {
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	must(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(kill)
	within(t, patience, program+" listening", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return kill
}

// useExternal moves a new fleet to PostgreSQL, and to Mosquitto with the shipped configuration less some lines.
func (c *controller) useExternal(without ...string) {
	address, out := testenv.FreeAddress(c.t), c.t.TempDir()
	c.configure(fmt.Sprintf("database = %q\n[[broker]]\nmqtt = %q\n", testenv.Postgres(c.t), address))
	c.ctl("broker", "config", out).want(0)
	path := filepath.Join(out, "broker-1", "mosquitto.conf")
	me, err := user.Current()
	must(c.t, err)
	config := append(read(c.t, path), "user "+me.Username+"\n"...)
	for _, key := range without {
		config = bytes.Replace(config, []byte("\n"+key), []byte("\n#"), 1)
	}
	write(c.t, path, config)
	startBroker(c.t, address, testenv.Program(c.t, "mosquitto", "mosquitto"), "-c", path)
}

// observe returns a client with the credentials that 'edgectl broker observer' writes.
func (c *controller) observe() mosquitto {
	words := strings.Fields(strings.ReplaceAll(c.ctl("broker", "observer", c.t.TempDir()).want(0), "'", ""))
	return mosquitto{c.t, "watcher", words[1:slices.Index(words, "-v")]}
}

func TestOnMosquittoAndPostgreSQLWithAnOversizedMessageRetained(t *testing.T) {
	c := initController(t)
	c.useExternal("retain_available", "max_packet_size")
	c.serve()
	b := newBoard(t, c, "pi-1")
	within(t, patience, "the device online", func() bool { return c.device("pi-1").Online })
	id := c.device("pi-1").ID
	b.stop()

	// Only the controller may write there, so its broker's certificate stands in for a fault of its own.
	observer, own, huge := c.observe(), t.TempDir(), filepath.Join(t.TempDir(), "huge")
	c.ctl("broker", "config", own).want(0)
	write(t, huge, make([]byte, 1<<20))
	run(t, "mosquitto_pub", slices.Concat(observer.args[:6], []string{"--cert", own + "/broker-1/broker.crt", "--key", own + "/broker-1/broker.key",
		"-q", "1", "-r", "-t", "edged/down/" + id + "/assignment", "-f", huge})...).want(0)

	await := observer.listen("edged/up/#")
	b.serve()
	c.ctl("push", ladder(t, "1", nil), "--wait").want(0)
	c.ctl("set", "pin.faces=slim", "--wait").want(0)
	load := b.startLoad()
	within(t, patience, "an answer from the pinned variant", load.sees(served{"1", "slim"}))
	load.stop()
	if before := await(`"latency":[[`); strings.Contains(before, "/goodbye") {
		t.Errorf("the device lost its connection:\n%s", before)
	}
}

// Mosquitto grants any subscription and client ID, and then applies its rules to each message.
func TestOnMosquittoADeviceCannotActAsAnother(t *testing.T) {
	c := initController(t)
	c.useExternal()
	c.serve()
	a, b, observer := c.mosquitto("a"), c.mosquitto("b"), c.observe()
	b.publish(b.id, "edged/up/"+b.id+"/status", status("42")).want(0)
	within(t, patience, "b online", func() bool { return c.device("b").Online })
	awaitB := b.listen("edged/down/" + b.id + "/+")

	a.publish(b.id, "edged/up/"+b.id+"/status", status("99")).want(0)
	a.publish("controller", "edged/down/"+b.id+"/assignment", "forged").want(0)
	observer.publish(b.id, "edged/down/"+b.id+"/assignment", "forged").want(0)
	a.publish(a.id, "edged/up/"+a.id+"/status", status("41")).want(0)
	within(t, patience, "a's own report", func() bool { return c.device("a").Online })
	awaitA := a.listen("#")
	c.ctl("push", testenv.BareModel(t), "--all-at-once", "--where", "name=b").want(0)
	if before := awaitB(`"name":"small"`); strings.Contains(before, "forged") || strings.Contains(before, "CONNECT") || *c.device("b").TemperatureC != 42 {
		t.Errorf("b was sent a's message, lost its connection or was reported for:\n%s", before)
	}
	c.ctl("push", testenv.BareModel(t), "--all-at-once").want(0)
	if before := awaitA(`"name":"small"`); strings.Contains(before, b.id) {
		t.Errorf("a read b's messages:\n%s", before)
	}
}
