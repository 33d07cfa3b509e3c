package e2e

import (
	"bufio"
	"encoding/json"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/internal/testenv"
)

// mosquitto is a third party's MQTT client, with a device's credentials.
type mosquitto struct {
	t    *testing.T
	id   string
	args []string
}

func (c *controller) mosquitto(name string) mosquitto {
	for _, program := range []string{"mosquitto_sub", "mosquitto_pub"} {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Missing(c.t, "%s is missing: install the package mosquitto-clients", program)
		}
	}
	identity := filepath.Join(c.enroll(name), "identity")
	var enrolment struct{ Brokers []string }
	must(c.t, json.Unmarshal(read(c.t, filepath.Join(identity, "enrolment.json")), &enrolment))
	host, port, err := net.SplitHostPort(enrolment.Brokers[0])
	must(c.t, err)
	return mosquitto{c.t, c.device(name).ID, []string{"-h", host, "-p", port, "--cafile", filepath.Join(identity, "ca.crt"),
		"--cert", filepath.Join(identity, "device.crt"), "--key", filepath.Join(identity, "device.key")}}
}

func (c *controller) device(name string) listing {
	devices := c.devices()
	return devices[slices.IndexFunc(devices, func(d listing) bool { return d.Name == name })]
}

func (m mosquitto) as(clientID string, args ...string) []string {
	return slices.Concat(m.args, []string{"-i", clientID}, args)
}

func (m mosquitto) publish(clientID, topic, payload string) result {
	return run(m.t, "mosquitto_pub", m.as(clientID, "-q", "1", "-t", topic, "-m", payload)...)
}

// listen subscribes, and returns a function that waits for a line of the client's log.
func (m mosquitto) listen(topic string) (await func(text string) (skipped string)) {
	cmd := exec.CommandContext(m.t.Context(), "stdbuf", slices.Concat([]string{"-oL", "mosquitto_sub"}, m.as(m.id, "-d", "-v", "-W", "60", "-t", topic))...)
	out, err := cmd.StdoutPipe()
	must(m.t, err)
	must(m.t, cmd.Start())
	m.t.Cleanup(func() { _ = cmd.Wait() }) // the context kills it
	lines := bufio.NewScanner(out)
	await = func(text string) (skipped string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return skipped
			}
			skipped += lines.Text() + "\n"
		}
		m.t.Fatalf("mosquitto_sub never printed %q, only:\n%s", text, skipped)
		return ""
	}
	await("Subscribed (mid: 1): 0")
	return await
}

func status(temperature string) string {
	return `{"v":1,"session":"s","interval_ms":60000,"temperature_c":` + temperature + `}`
}

func TestDeviceCannotActAsAnother(t *testing.T) {
	c := initController(t) // Mosquitto refuses in other ways, and has its own test
	c.serve()
	a, b := c.mosquitto("a"), c.mosquitto("b")

	t.Log("publishing")
	a.publish(a.id, "edged/up/"+b.id+"/status", status("99"))
	run(t, "mosquitto_pub", a.as(a.id, "-r", "-t", "edged/up/"+b.id+"/status", "-m", status("99"))...)
	a.publish(a.id, "edged/up/"+a.id+"/status", `{"v":99}`).want(0)
	a.publish(a.id, "edged/up/"+a.id+"/status", status("41")).want(0)
	within(t, patience, "a's own report", func() bool { d := c.device("a"); return d.TemperatureC != nil && *d.TemperatureC == 41 })
	if d := c.device("b"); d.Online || d.TemperatureC != nil {
		t.Errorf("a reported for b: %+v", d)
	}

	t.Log("reading")
	for _, filter := range []string{"edged/down/" + b.id + "/+", "edged/down/+/+", "edged/up/" + b.id + "/status", "edged/#", "#", "$MQTT/sub/+", "$SYS/#"} {
		run(t, "mosquitto_sub", a.as(a.id, "-W", "5", "-t", filter)...).want(0, "All subscription requests were denied")
	}

	run(t, "mosquitto_sub", a.as(a.id, "-W", "5", "-q", "1", "-t", "edged/down/"+a.id+"/+")...).want(0, "All subscription requests were denied")

	observer := c.observe()
	observer.publish(b.id, "edged/up/"+b.id+"/status", status("99")).want(5, "not authorised")
	run(t, "mosquitto_sub", observer.as(observer.id, "-W", "5", "-t", "edged/down/#")...).want(0, "All subscription requests were denied")
	overhear := observer.listen("edged/up/#")

	t.Log("connecting, and sending to another")
	b.publish(b.id, "edged/up/"+b.id+"/status", status("42")).want(0)
	within(t, patience, "b online", func() bool { return c.device("b").Online })
	overhear(`"temperature_c":42`)
	await := b.listen("edged/down/" + b.id + "/+")
	for _, clientID := range []string{b.id, "controller", "anything"} {
		a.publish(clientID, "edged/up/"+a.id+"/status", status("0")).want(5, "not authorised")
	}
	a.publish(a.id, "edged/down/"+b.id+"/assignment", "forged")
	// The controller repeats an unacknowledged assignment, and this one follows all of the above.
	c.ctl("push", testenv.BareModel(t), "--all-at-once").want(0)
	if before := await(`"name":"small"`); strings.Contains(before, "forged") || strings.Contains(before, "CONNECT") {
		t.Errorf("b was sent a's message, or lost its connection:\n%s", before)
	}
}

func TestBrokerAdmitsOnlyItsOwnFleet(t *testing.T) {
	c := newController(t)
	member, stranger := c.mosquitto("a"), newController(t).mosquitto("a")
	topic := "edged/up/" + member.id + "/status"
	const address, trust = 4, 6 // how many of the arguments give each
	for name, args := range map[string][]string{
		"no TLS":                      member.args[:address],
		"no certificate":              member.args[:trust],
		"another fleet's certificate": slices.Concat(member.args[:trust], stranger.args[trust:]),
	} {
		if r := (mosquitto{t, member.id, args}).publish(member.id, topic, status("99")); r.code == 0 {
			t.Errorf("a client with %s got in", name)
		}
	}
	member.publish(member.id, topic, status("40")).want(0)
	c.ctl("remove", "a").want(0)
	if !external { // Mosquitto knows only certificates; the controller ignores the device
		member.publish(member.id, topic, status("40")).want(5, "not authorised")
	}
}
