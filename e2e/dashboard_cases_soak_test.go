//go:build soak

package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const simulated = 12

// visit is one browser at one fleet, which its cases take through their life in turn.
type visit struct {
	*browser
	c           *controller
	controllers []*controller
	simulator   daemon
	board       *board // a real daemon, named porch
}

func TestFleetDashboardAsANewUser(t *testing.T) {
	c := newController(t)
	(&visit{browser: openBrowser(t, c), c: c, controllers: []*controller{c}}).tryAll(t)
}

func TestFleetDashboardBehindAProxyWithTwoControllers(t *testing.T) {
	controllers := twoControllers(t)
	c := controllers[0]
	(&visit{browser: openBrowserAt(t, c, startProxy(t, controllers)), c: c, controllers: controllers}).tryAll(t)
}

func (v *visit) tryAll(t *testing.T) {
	for _, c := range []struct {
		name string
		try  func()
	}{
		{"following the empty fleet's steps", v.followTheFirstSteps},
		{"signing in by a link", v.signInByLink},
		{"signing out with the network down", v.signOutOffline},
		{"rolling back", v.rollBack},
		{"double-clicking Pause", v.doubleClickPause},
		{"filtering", v.filter},
		{"searching", v.search},
		{"an unknown path, a refusal and two p99s", v.readTheSmallPrint},
		{"a phone", v.useAPhone},
		{"accepting a halt", v.acceptAHalt},
		{"labelling and removing a device", v.labelAndRemove},
		{"stopping edged while it activates", v.stopWhileActivating},
		{"acting when the controller fails", v.actInTrouble},
		{"restarting the controller", v.restartTheController},
		{"turning a list's pages", v.turnPages},
	} {
		t.Log("CASE", c.name)
		c.try()
	}
}

func (v *visit) awaitRows(count int) {
	v.t.Helper()
	v.await(fmt.Sprintf(`!document.querySelector('main[aria-busy]') && document.querySelectorAll('tbody tr').length == %d`, count))
}

// push sends a version to the simulated devices, and returns the path of its rollout's page.
func (v *visit) push(version string, args ...string) string {
	v.c.ctl(append([]string{"push", shapes(v.t, version), "--where", "name=sim-*"}, args...)...).want(0)
	return fmt.Sprint("/rollouts/", v.c.rollout("shapes").ID)
}

// pushSlowly starts a rollout that stays in its first wave.
func (v *visit) pushSlowly(version string) string {
	path := v.push(version, "--waves", "3", "--soak", "1h", "--gate", "latency=off,temperature=off,silence=off")
	within(v.t, patience, "three canaries", func() bool { return v.c.serving(version) == 3 })
	return path
}

func (v *visit) signInAs(token string) {
	v.open("/")
	v.click("#sign-out")
	v.await(`location.pathname == '/sign-in'`)
	v.write("#token", token+kb.Enter)
	v.awaitText("h1", "Fleet")
}

func (v *visit) followTheFirstSteps() {
	v.awaitText("main", "No device is enrolled yet")
	v.screenshot("empty")
	v.check(`[...document.querySelectorAll('pre')].map(step => step.textContent).join() == 'edgectl token,edged enroll --token TOKEN,edged serve'`)
	v.board = newBoard(v.t, v.c, "porch") // runs those three
	v.awaitText(".devices tbody tr", "Healthy")
}

func (v *visit) signInByLink() {
	link := v.link(v.c)
	v.click("#sign-out")
	v.await(`location.pathname == '/sign-in'`)
	v.run(fmt.Sprintf("location.href = %q", link)) // only the fragment changes, so nothing loads
	v.awaitText("h1", "Fleet")

	v.do(chromedp.Navigate(link))
	v.awaitText("h1", "Fleet")
	v.open("/sign-in")
	v.awaitText("h1", "Fleet")

	v.signInAs(v.c.ctl("dashboard").want(0))
	v.click("#sign-out")
	v.await(`location.pathname == '/sign-in'`)
	v.open("/audit")
	v.write("#token", link+kb.Enter)
	v.awaitText(".problem", "has been used")
	v.run(fmt.Sprintf("location.hash = new URL(%q).hash", v.link(v.c)))
	v.awaitText("h1", "Audit log")
}

func (v *visit) signOutOffline() {
	v.setNetwork(false)
	v.click("#sign-out")
	v.awaitText("#confirm[open]", "You are still signed in")
	v.awaitText("#confirm[open]", "Check your network")
	v.awaitText("#outage:not([hidden])", "out of date")
	v.screenshot("offline")
	v.setNetwork(true)
	v.click("#confirm button")
	v.await(`document.querySelector('#outage').hidden`)
}

func (v *visit) rollBack() {
	v.simulator = v.c.simulate(simulated, "--interval", "1s", "--fault", "crash,version=bad")
	v.c.awaitOnline(simulated+1, patience)
	v.open(v.push("1", "--wait", "--soak", "0s"))
	v.awaitText("h1", "Complete")
	v.check(`!document.querySelector('[data-post]')`)

	v.open(v.push("2", "--wait", "--soak", "0s", "--waves", "1,50%"))
	v.awaitText("[data-post$=rollback]", "Roll back to shapes 1")
	v.click("[data-post$=rollback]")
	v.awaitText("#confirm[open]", "goes back to shapes 1")
	v.click("#confirm .danger")
	v.awaitText(".legend", fmt.Sprint("Went back ", simulated))
	v.check(`!document.querySelector('main').textContent.includes('Without it')`)
	v.screenshot("rolled-back")
}

func (v *visit) doubleClickPause() {
	path := v.pushSlowly("3")
	v.open(path)
	x, y := v.middle("[data-post$=pause]")
	v.do(chromedp.MouseClickXY(x, y))
	v.awaitText("h1", "Paused")
	v.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)), chromedp.MouseClickXY(x, y), chromedp.KeyEvent(kb.Enter), chromedp.Sleep(time.Second))
	underBoth := fmt.Sprintf(`document.elementFromPoint(%f, %f).textContent == 'Pause' && document.activeElement.textContent == 'Pause'`, x, y)
	v.check(underBoth)
	if r := v.c.rollout("shapes"); r.State != "paused" {
		v.t.Errorf("after more clicks, the rollout is %s", r.State)
	}
	v.screenshot("paused")
	v.click("[data-post$=resume]")
	v.awaitText("h1", "Soaking")

	v.do(chromedp.Focus(chromedp.CSS("[data-post$=pause]")))
	v.c.ctl("abort", filepath.Base(path)).want(0)
	v.awaitText("h1", "Aborted")
	v.check(underBoth)
	v.click("[data-post$=rollback]")
	v.click("#confirm .danger")
	within(v.t, patience, "the canaries back", func() bool { return v.c.serving("1") == simulated })
}

func (v *visit) filter() {
	v.push("bad", "--waves", "4", "--soak", "40s")
	v.open("/")
	v.await(`!!document.querySelector('option[value="shapes bad"]')`)
	v.write("select[name=release]", "shapes b")
	v.run(`document.activeElement.blur()`)
	v.awaitText(".chips", "All 4")
	v.awaitText(".current", "Halted")
	v.awaitRows(0)
	v.check(`document.querySelector('[name=release]').value == 'shapes bad' && location.search == '?release=shapes+bad'`)
	v.awaitText(".chips", "All 0")

	v.open("/")
	v.write("[name=q]", "jetson")
	v.awaitRows(3)
	v.awaitText(".chips", "All 3")
	v.do(chromedp.KeyEvent(kb.Escape))
	v.awaitRows(simulated + 1)
	v.check(`document.querySelector('[name=q]').value == '' && location.search == ''`)

	x, y := v.middle(".chips a:nth-child(2)")
	v.do(chromedp.SendKeys(chromedp.CSS("[name=q]"), "porch"), chromedp.MouseClickXY(x, y)) // before the page has caught up with the typing
	v.awaitRows(0)
	v.awaitText(".chips [aria-current]", "Need attention 0")
	v.check(`document.querySelector('[name=q]').value == 'porch' && location.search == '?q=porch&show=problems'`)
	v.run(`history.back()`)
	v.awaitRows(1)
	v.awaitText(".chips [aria-current]", "All 1")
}

// report has a device, which is no more than an MQTT client, send a status.
func report(m mosquitto, fields string) {
	m.publish(m.id, "edged/up/"+m.id+"/status", `{"v":1,"session":"s","interval_ms":600000,`+fields+`}`).want(0)
}

func (v *visit) search() {
	gone := v.c.mosquitto("cellar")
	report(gone, `"memory_total_bytes":1`)
	gone.publish(gone.id, "edged/up/"+gone.id+"/goodbye", `{"v":1,"session":"s"}`).want(0)
	report(v.c.mosquitto("attic"), `"memory_total_bytes":9000000000000,"models":[{"name":"m","version":"1","variant":"small","fallback":true,"errors":7}]`)
	v.c.ctl("label", "attic", "site=north").want(0)
	v.c.ctl("label", "porch", "site=south", "door=north").want(0)
	for text, only := range map[string]string{"offline": "cellar", "stepped down small": "attic", "site: north": "attic", "memory>4TB": "attic"} {
		v.open("/")
		v.write("[name=q]", text)
		v.awaitRows(1)
		v.awaitText("a.row", only)
	}
	v.open("/?q=" + url.QueryEscape("memory>lots"))
	v.awaitText(".empty", "needs a number, such as 3 or 4GiB")
	v.open("/audit")
	v.write("[name=q]", "attic labelled")
	v.awaitRows(1)
	v.awaitText(".audit", "site=north")
}

func (v *visit) readTheSmallPrint() {
	v.open("/nope")
	v.awaitText("main", `There is no page at "/nope"`)
	v.screenshot("nope")

	v.signInAs(v.c.ctl("access", "add", "vera").want(0))
	v.run(`call('POST /v1/rollouts/2/pause').catch(() => {})`) // a viewer has no button
	v.open("/audit?q=vera+refused")
	v.awaitText(".audit .name", "rollout 2")

	v.open("/devices/" + v.c.devices()[3].ID)
	v.awaitText("[aria-label=Models] .note", "over the minute before the latest request")
	v.awaitText(".chart:nth-child(2)", "The figures are over the ")
	v.check(`!document.querySelector('[data-opens]')`)
	v.signInAs(v.link(v.c))
}

func (v *visit) useAPhone() {
	long := strings.Repeat("w", 63)
	v.c.ctl("label", "attic", long+"="+long).want(0)
	v.c.ctl("set", "limit_c=80", "--where", long+"="+long).want(0)
	device := "/devices/" + v.c.devices()[3].ID
	pages := map[string]string{"fleet": "/", "device": device, "long": "/devices/attic", "rollouts": "/rollouts", "halted": "/rollouts/4",
		"setting": "/rollouts/5", "releases": "/releases", "audit": "/audit"}
	v.signInAs(v.c.ctl("access", "add", long, "--role", "operator").want(0))
	for _, width := range []int64{1360, 830, 390} {
		v.do(chromedp.EmulateViewport(width, 800, chromedp.EmulateTouch))
		for name, path := range pages {
			v.open(path)
			v.screenshot(fmt.Sprint(name, "-", width))
			v.check(fmt.Sprintf(`/* %s at %d: nothing is hidden or cut off */ document.documentElement.scrollWidth <= innerWidth &&
				[...document.querySelectorAll('td, .label, .who, .chips a')].every(e => e.checkVisibility() &&
					e.getBoundingClientRect().right <= (e.closest('.card') ?? document.body).getBoundingClientRect().right)`, name, width))
		}
	}
	v.awaitText(".who", "operator")

	v.open("/")
	v.run(`document.querySelector('.filters').scrollIntoView(); window.place = scrollY`)
	for _, link := range []string{"th a[href*=temperature]", ".chips a[href*=offline]"} {
		v.do(chromedp.TapXY(v.middle(link)))
		v.await(fmt.Sprintf(`!!document.querySelector(%q).closest('[aria-sort], [aria-current]')`, link))
		v.check(`scrollY > 0 && scrollY == window.place`)
	}
	v.awaitRows(1)

	v.open(device)
	v.check(`[...document.querySelectorAll('.chart:first-child .mark.update')].at(-1).textContent.includes('shapes 1')`)
	v.run(`document.querySelector('.tabs').scrollIntoView(); window.place = scrollY`)
	v.do(chromedp.TapXY(v.middle(".tabs a[href$='=1h']")))
	v.awaitText(".tabs [aria-current]", "1h")
	v.check(`scrollY > 0 && scrollY == window.place`)
	x, y := v.middle(".plot")
	v.do(chromedp.TapXY(x+150, y)) // near the newest figures, and not on one
	v.awaitText("#tip:not([hidden])", "°C")
	v.do(chromedp.EmulateViewport(1360, 900))
}

func (v *visit) acceptAHalt() {
	v.open("/rollouts/4")
	v.click("[data-post$=accept]")
	v.awaitText("#confirm[open]", "without the crashes gate")
	v.click("#confirm .danger")
	v.awaitText(".notices", "It takes on rollout 4 again")
	v.c.ctl("rollback", "shapes", "--wait").want(0)
	v.open("/rollouts/4")
	v.awaitText(".notices", "accepted as rollout 6")
	v.screenshot("accepted")
}

func (v *visit) labelAndRemove() {
	v.open("/devices/" + v.c.device("attic").ID)
	v.click(`[data-opens="#labels"]`)
	v.run(`document.querySelector('textarea').value = ''`)
	v.write("textarea", "floor=1,2")
	v.click("#labels [type=submit]")
	v.awaitText("#labels .problem", "cannot have ,")
	v.screenshot("labels")
	v.do(chromedp.Sleep(4 * time.Second)) // a refresh leaves the form alone
	v.write("textarea", kb.Backspace+kb.Backspace)
	v.click("#labels [type=submit]")
	v.await(`[...document.querySelectorAll('.heading .label')].map(label => label.textContent).join() == 'floor: 1'`)

	v.click(`[data-opens="#remove"]`)
	v.screenshot("remove")
	v.click("#remove [type=submit]")
	v.awaitText("h1", "attic was removed")
	v.open("/devices/" + v.c.device("cellar").ID)
	v.c.ctl("remove", "cellar").want(0)
	v.awaitText("h1", "cellar was removed")
}

// freezeNextChild stops the next process that a daemon starts, which is then a worker that never loads.
func freezeNextChild(t *testing.T, parent int) {
	children := func() (pids []string) {
		lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
		must(t, err)
		for _, path := range lists {
			list, _ := os.ReadFile(path) // the thread may have ended
			pids = append(pids, strings.Fields(string(list))...)
		}
		return pids
	}
	known := children()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		for _, child := range children() {
			command, _ := os.ReadFile("/proc/" + child + "/cmdline")
			if pid, _ := strconv.Atoi(child); !slices.Contains(known, child) && strings.Contains(string(command), "worker") {
				must(t, syscall.Kill(pid, syscall.SIGSTOP))
				return
			}
		}
	}
	t.Fatal("the daemon started no worker")
}

func (v *visit) stopWhileActivating() {
	must(v.t, v.board.Signal(syscall.SIGSTOP))
	v.c.ctl("push", shapes(v.t, "4"), "--where", "name=porch", "--soak", "5s", "--gate", "silence=2s").want(0)
	must(v.t, v.board.Signal(syscall.SIGCONT))
	freezeNextChild(v.t, v.board.Pid)
	v.open(fmt.Sprint("/rollouts/", v.c.rollout("shapes").ID))
	v.awaitText(".tall", "Activating")
	v.board.stop()
	v.awaitText(".tall", "offline")
	v.do(chromedp.Sleep(8 * time.Second)) // well past the limit on silence
	v.awaitText("h1", "Rolling out")
	v.screenshot("stopped")
	v.board.serve()
	v.awaitText(".tall", "Serving")
}

func (v *visit) signalControllers(signal syscall.Signal) {
	for _, c := range v.controllers {
		must(v.t, c.Signal(signal))
	}
}

func (v *visit) stopControllers() {
	for _, c := range slices.Backward(v.controllers) {
		c.stop()
	}
}

func (v *visit) startControllers() {
	for _, c := range v.controllers {
		c.serve()
		c.devices()
	}
}

func (v *visit) actInTrouble() {
	v.signInAs(v.c.ctl("access", "add", "otto", "--role", "operator").want(0))
	v.open(v.pushSlowly("5"))
	v.signalControllers(syscall.SIGSTOP)
	v.click("[data-post$=pause]")
	v.await(`!!document.querySelector('[data-post$=pause][aria-busy]')`)
	v.screenshot("busy")
	v.awaitText("#confirm[open]", "has not answered in 40 s, and may yet do it")
	v.signalControllers(syscall.SIGCONT)
	v.click("#confirm button")

	v.stopControllers()
	v.click("[data-post$=abort]")
	v.click("#confirm .danger")
	if len(v.controllers) > 1 {
		v.awaitText("#confirm[open]", "A proxy answered in the controller's place, with status 502")
	} else {
		v.awaitText("#confirm[open]", "The controller cannot be reached")
	}
	v.screenshot("down")
	v.click("#confirm button")
	v.startControllers()
	v.await(`document.querySelector('#outage').hidden`)

	v.click("[data-post$=abort]")
	v.c.ctl("access", "revoke", "otto").want(0)
	v.click("#confirm .danger")
	v.awaitText("#confirm[open]", "your access was revoked. Sign in again")
	v.click("#confirm button")
	v.awaitText("#sign-in", "You were signed out")
	v.screenshot("signed-out")
	v.write("#token", v.link(v.c)+kb.Enter)
	v.awaitText("h1", "shapes 5")
}

func (v *visit) restartTheController() {
	v.c.awaitOnline(simulated+1, patience)
	v.open("/")
	must(v.t, v.simulator.Signal(syscall.SIGSTOP)) // or its devices would be back before anyone looked
	v.controllers[0].stop()
	v.controllers[0].serve() // of two, the other takes over
	v.awaitText(".notices", fmt.Sprintf("Waiting for %d devices to reconnect", simulated))
	v.awaitText(".chips", fmt.Sprint("Reconnecting ", simulated))
	v.check(`!document.querySelector('.tiles .number.bad') && !document.querySelector('.devices .dot.bad')`)
	v.screenshot("reconnecting")
	must(v.t, v.simulator.Signal(syscall.SIGCONT))
	v.await(`!document.querySelector('main').textContent.includes('econnect')`)
}

func (v *visit) turnPages() {
	v.open("/audit")
	v.awaitRows(50)
	v.click(".pager [rel=next]")
	v.await(`location.search.startsWith('?before=') && !document.querySelector('main[aria-busy]')`)
	v.check(`document.querySelector('tbody tr').getBoundingClientRect().top > 0`)
	v.write("[name=q]", "otto revoked") // which is on the first page
	v.awaitRows(1)
	v.check(`location.search == '?q=otto+revoked'`)
}
