//go:build soak

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestFleetDashboardInChromium(t *testing.T) {
	const devices, markup = 12, `<img src=x onerror="throw 1">`
	c := newController(t)
	b := openBrowser(t, c)
	b.awaitText("main", "No device is enrolled yet")

	t.Log("live updates")
	c.simulate(devices, "--interval", "1s")
	c.awaitOnline(devices, patience)
	c.ctl("push", shapes(t, "1"), "--wait", "--soak", "0").want(0)
	b.await(fmt.Sprintf(`[...document.querySelectorAll('.serving')].filter(cell => cell.textContent.includes('shapes 1')).length == %d`, devices))

	t.Log("markup in names, labels and reports, and problems first")
	run(t, filepath.Join(binDir, "edged"), "enroll", "--token", c.ctl("token").want(0), "--name", markup, "--state-dir", t.TempDir()).want(1)
	odd := c.mosquitto("zz odd")
	c.ctl("label", "zz odd", "site="+markup).want(0)
	odd.publish(odd.id, "edged/up/"+odd.id+"/status", fmt.Sprintf(`{"v":1,"interval_ms":600000,"throttled":true,"board":%q,"models":[{"name":%[1]q,"variant":%[1]q}]}`, markup)).want(0)
	b.awaitText(".devices tbody tr .serving", markup)
	b.awaitText(".devices tbody tr .name", "site: "+markup)
	b.await(`!document.querySelector('main img')`)

	t.Log("the keyboard")
	b.do(chromedp.KeyEvent("/"), chromedp.KeyEvent(kb.Backspace+"JETSON")) // unlike a keyboard, chromedp types the slash even though the page took it
	b.await(`document.querySelectorAll('a.row').length == 3 && location.search == '?q=JETSON'`)
	b.do(chromedp.KeyEvent(kb.ArrowDown), chromedp.KeyEvent("j"), chromedp.KeyEvent(kb.Enter))
	b.awaitText("h1", "-05")
	b.await(`document.querySelectorAll('.plot path.line[d^=M]').length >= 4`)
	b.do(chromedp.KeyEvent("t"))
	b.await(`getComputedStyle(document.body).backgroundColor == 'rgb(13, 15, 20)'`)

	t.Log("steering a rollout")
	c.ctl("push", shapes(t, "2"), "--where", "name=sim-*", "--waves", "3", "--soak", "50s", "--gate", "latency=off,temperature=off").want(0)
	b.do(chromedp.KeyEvent("gr"))
	b.awaitText("h1", "Rollouts")
	b.do(chromedp.KeyEvent("j"), chromedp.KeyEvent(kb.Enter))
	b.awaitText("h1", "shapes 2 Soaking")
	b.do(chromedp.Click(chromedp.CSS(`[data-post$=pause]`)))
	b.awaitText("h1", "Paused")
	b.awaitText(".gates", "Failed requests")
	b.await(`!!document.querySelector('path.line.rest[d^=M]') && !!document.querySelector('path.line.first[d^=M]')`)
	b.do(chromedp.Click(chromedp.CSS(`[data-post$=rollback]`)), chromedp.Click(chromedp.CSS(`#confirm .danger`)))
	b.awaitText("h1", "Rolled back")
	within(t, patience, "the canaries back on version 1", func() bool { return c.serving("1") == devices })

	t.Log("every page, at a phone's width and with nothing from elsewhere")
	b.do(chromedp.EmulateViewport(390, 800))
	for _, path := range []string{"/", "/devices/" + odd.id, "/devices/" + c.devices()[0].ID, "/rollouts", "/rollouts/2", "/releases", "/audit"} {
		b.do(chromedp.Navigate(b.origin + path))
		b.await(`document.documentElement.scrollWidth <= innerWidth && !document.querySelector('main img') &&
			performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin))`)
	}
	b.awaitText(".audit", "rollout.rolled_back")
	b.do(chromedp.Click(chromedp.CSS("#sign-out")))
	b.await(`location.pathname == '/sign-in'`)
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), c.ctl("access", "add", "vera").want(0)+kb.Enter))
	b.awaitText(".who", "vera · viewer")
	b.do(chromedp.Navigate(b.origin + "/rollouts/1"))
	b.await(`!document.querySelector('[data-post]')`)
}
