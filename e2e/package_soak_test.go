//go:build soak

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/internal/testenv"
)

const (
	askStatus = "curl -s --max-time 200 --unix-socket /run/edged/edged.sock http://edged/v1/status"
	predict   = "curl -sSi --max-time 300 --unix-socket /run/edged/edged.sock --data-binary @/srv/ring.png http://edged/v1/models/shapes/predict"
	mainPID   = "$(systemctl show -p MainPID --value edged)"

	// A caller that notes every request that fails, until it is told to stop.
	startCaller = "rm -f /srv/stop; (while [ ! -e /srv/stop ]; do " + askStatus + " -fS >/dev/null && echo ok || echo lost; sleep 1; done; echo end) >/srv/calls 2>&1 &"
	stopCaller  = "touch /srv/stop; until grep -q end /srv/calls; do sleep 1; done; sort /srv/calls | uniq -c; grep -q ok /srv/calls; ! grep -q lost /srv/calls"
)

func buildPackage(t *testing.T, name, version, folder string) {
	build := exec.Command(filepath.Join(testenv.Root(), "packaging/deb/build.sh"), version, folder, "amd64")
	build.Env = append(os.Environ(), "PACKAGES="+name)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// paddedShapes is the demo's release as version 2.0.0, with a comment in one model that takes a while to send.
func paddedShapes(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Dir(testenv.SmallModel()))))
	const docString = 6
	padding := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(padding)
	model, manifest := filepath.Join(dir, "large.onnx"), filepath.Join(dir, "model.toml")
	write(t, model, protowire.AppendBytes(protowire.AppendTag(read(t, model), docString, protowire.BytesType), padding))
	write(t, manifest, []byte(strings.Replace(string(read(t, manifest)), "1.0.0", "2.0.0", 1)))
	return dir
}

// packageRig is a machine, the fleet that it joins, and the files that it may download.
type packageRig struct {
	*machine
	fleet         *controller
	folder, files string // where they are, and their address
}

func (r packageRig) install(name, version string) {
	r.t.Helper()
	deb := name + "_" + version + "_amd64.deb"
	if _, err := os.Stat(filepath.Join(r.folder, deb)); err != nil {
		buildPackage(r.t, name, version, r.folder)
	}
	r.sh(fmt.Sprintf("cd /srv; curl -sSfO %s/%s; sync; DEBIAN_FRONTEND=noninteractive apt-get install -qy ./%[2]s", r.files, deb))
}

// push does not use --wait, whose process would outlast the harness's patience.
func (r packageRig) push(path string) { r.fleet.ctl("push", path, "--all-at-once").want(0) }

func (r packageRig) awaitFleet(want string) {
	r.t.Helper()
	within(r.t, vmPatience, "the controller lists "+want, func() bool {
		time.Sleep(3 * time.Second)
		return strings.Contains(strings.Join(strings.Fields(r.fleet.ctl("devices", "--json").want(0)+r.fleet.ctl("rollouts", "--json").want(0)), " "), want)
	})
}

func (r packageRig) runs(version string) {
	r.t.Helper()
	r.await(askStatus + ` | grep -q '^{"version":"` + version + `","ready":true'`)
	r.sh("runuser -u member -- "+predict, `"label":"ring"`)
}

func TestSoakPackageInAVirtualMachine(t *testing.T) {
	files := t.TempDir()
	write(t, filepath.Join(files, "ring.png"), read(t, filepath.Join(testenv.Root(), "examples/ring.png")))
	server := httptest.NewServer(http.FileServer(http.Dir(files)))
	defer server.Close()
	c := &controller{t: t, dir: t.TempDir()}
	c.ctl("init", "--mqtt", "127.0.0.1:0", "--http", "127.0.0.1:0", "--advertise", hostAddress).want(0)
	c.serve()
	r := packageRig{newMachine(t), c, files, strings.Replace(server.URL, "127.0.0.1", hostAddress, 1)}

	r.installAndEnrol()
	r.serveAMemberOnVulkan()
	r.reloadAndLog()
	r.surviveAFreeze()
	r.surviveAPowerCut()
	r.updateItself()
	r.upgrade()
	r.removeAndPurge()
	r.enrolAtFirstBoot()
	r.runAController()
}

func (r packageRig) installAndEnrol() {
	r.sh("echo EDGED_FLAGS=--backend=vulkan >/etc/default/edged; cd /srv; curl -sSfO " + r.files + "/ring.png")
	r.install("edged", "1.0.0")
	r.sh(`sed -i 's/^#trial = .*/trial = "0s"/' /etc/edged/edged.toml`) // or the faults to come would count against the model
	r.sh("edged enroll --token "+r.fleet.ctl("token").want(0), "Enrolled as board")
	r.awaitFleet(`"online": true`)
	r.sh("id edged; systemd-analyze security --threshold=25 edged | tail -1", "(video)", "(render)", "OK")
	r.sh(`test -z "$(find /var/lib/edged ! -user edged)"`)
}

func (r packageRig) serveAMemberOnVulkan() {
	r.push(filepath.Dir(testenv.SmallModel()))
	r.sh("useradd -G edged-apps member; useradd stranger")
	r.await(askStatus + ` | grep -q '"variant":"large"'`)
	r.sh("runuser -u member -- "+predict, "Edged-Backend: vulkan", `"label":"ring"`)
	r.sh("! runuser -u stranger -- edged status", "permission denied")
	r.sh("runuser -u member -- curl -sSi --unix-socket /run/edged/edged.sock -d x http://edged/v1/import", "403 Forbidden")
	r.sh("! runuser -u member -- edged enroll --token x", "with sudo")
	// A worker has the unit's filters, and one more.
	r.sh(`filters() { sed -n 's/Seccomp_filters:\t//p' /proc/$1/status; }
		worker=$(` + askStatus + ` | grep -o '"worker_pid":[0-9]*' | cut -d: -f2); test $(filters $worker) -eq $(($(filters ` + mainPID + `) + 1))`)
	r.sh("edged doctor", "as the user edged", "a small model is right on llvmpipe", "answers with this fleet's certificate")
	r.await("systemctl show -p StatusText edged | grep 'serving shapes 1.0.0'")
	r.sh("echo EDGED_FLAGS=--backend=cpu >/etc/default/edged") // for the many restarts to come: emulated, shaders compile slowly
}

func (r packageRig) reloadAndLog() {
	r.sh("sed -i 's/^#max_rate/max_rat/' /etc/edged/edged.toml")
	r.await(askStatus + " | grep -o 'line [0-9]*: .*did you mean max_rate'")
	r.sh(`sed -i 's/^max_rat = .*/max_rate = "100 kB\/s"/' /etc/edged/edged.toml; systemctl reload edged`)
	r.await("journalctl -u edged | grep 'reloaded /etc/edged/edged.toml'")
	r.sh("journalctl -u edged EDGED_MODEL=shapes; journalctl -u edged -p err", "serving", "did you mean")
}

func (r packageRig) surviveAFreeze() {
	r.sh("kill -STOP "+mainPID+"; runuser -u member -- "+predict, `"label":"ring"`)
	r.sh("journalctl -u edged | grep -i 'watchdog timeout'")
}

func (r packageRig) surviveAPowerCut() {
	r.sh("sync")
	r.push(paddedShapes(r.t))
	r.await(askStatus + ` | grep -E '"done_bytes":[0-9]{7}'`)
	r.cutPower()
	r.boot()
	r.sh("runuser -u member -- "+predict, "Edged-Version: 1.0.0", `"label":"ring"`)
	r.sh("sed -i 's/^max_rate/#&/' /etc/edged/edged.toml")
	r.await(predict + " | grep 'Edged-Version: 2.0.0'")
}

func (r packageRig) updateItself() {
	good, broken := buildEdged(r.t, "2.0.0", "", "-trimpath"), buildEdged(r.t, "2.1.0", `panic("broken")`, "-trimpath")
	r.sh(startCaller)
	r.push(good)
	r.await("journalctl -u edged | grep 'edged 2.0.0 passed its trial'")
	r.runs("2.0.0")
	r.sh("readlink /proc/"+mainPID+"/exe; edged --version", "/var/lib/edged/builds/", "1.0.0")
	r.sh(`test -z "$(dpkg --verify edged | grep -v edged.toml)"`)

	r.push(broken)
	r.awaitFleet("edged 2.1.0 was rolled back: it crashed")
	r.runs("2.0.0")
	r.sh(stopCaller)
}

func (r packageRig) upgrade() {
	identity := r.sh("cat /var/lib/edged/identity/device.crt | sha256sum")
	r.sh(startCaller)
	r.install("edged", "3.0.0")
	r.runs("3.0.0")
	r.sh(stopCaller)
	r.sh("readlink /proc/"+mainPID+"/exe; cat /var/lib/edged/identity/device.crt | sha256sum", "/usr/bin/edged", identity)
	r.await(askStatus + ` | grep -q '"connected":true'`)
}

func (r packageRig) removeAndPurge() {
	r.sh("apt-get remove -qy edged; test -e /var/lib/edged/identity/device.key; test -e /etc/edged/edged.toml; test ! -e /run/edged/edged.sock; ! systemctl is-active edged")
	r.install("edged", "3.0.0")
	r.runs("3.0.0")
	r.sh("apt-get purge -qy edged; rm /etc/default/edged")
	r.sh(`left=$(find /etc /run/edged /usr /var -name '*edged*' ! -path '/var/log/*' 2>/dev/null; grep edged /etc/passwd /etc/group; cat /proc/*/comm 2>/dev/null | grep edged; true)
		echo "$left"; test -z "$left"`)
}

func (r packageRig) enrolAtFirstBoot() {
	// As when an image is made, nothing may start while the package is installed.
	r.sh("printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d")
	r.install("edged", "3.0.0")
	r.sh(`rm /usr/sbin/policy-rc.d; umask 077; printf '%s\r\n' ` + r.fleet.ctl("token").want(0) + ` >/boot/edged-token; test -z "$(ls /var/lib/edged)"; sync`)
	r.cutPower()
	r.boot()
	r.awaitFleet(`"name": "board-2"`)
	r.await(askStatus + ` | grep -q '"connected":true'`)
	r.await("test ! -e /boot/edged-token")
}

func (r packageRig) runAController() {
	r.sh("systemctl stop edged.socket edged")
	r.install("edgectl", "1.0.0")
	r.sh("edgectl init --mqtt 127.0.0.1:8883 --http 127.0.0.1:8443; systemctl start edgectl")
	r.await("edgectl token >/srv/token")
	r.sh("edged enroll --token-file /srv/token --state-dir /srv/state; edgectl devices; systemctl show -p NRestarts edgectl", "board", "NRestarts=0")
	r.sh(`apt-get purge -qy edgectl; test -e /var/lib/edgectl/operator/root.key; test -z "$(find /var/lib/edgectl ! -user root)"`, "Kept /var/lib/edgectl")
	r.install("edgectl", "1.0.0")
	r.await("edgectl devices | grep -q board")
}
