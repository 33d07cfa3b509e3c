//go:build soak

package e2e

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestFleetDiagnosisInChromium(t *testing.T) {
	c := newController(t)
	b := enrolledBoard(t, c, "porch")
	write(t, filepath.Join(b.dir, "edged.toml"), []byte("updates.trial = '0s'\n"))
	write(t, filepath.Join(b.state, "log", "older.jsonl"), []byte(`{"v":1,"time":"2026-01-01T00:00:00Z","level":"warn","message":"<img src=x onerror=alert(1)>"}`+"\n"))
	b.serveOnCPU(c, "porch")
	c.ctl("push", ladder(t, "1", nil), "--wait").want(0)
	must(t, b.Signal(syscall.SIGABRT))
	within(t, patience, "the device offline", func() bool { return !c.device("porch").Online })
	b.kill()

	page := openBrowser(t, c)
	page.open("/devices/" + c.device("porch").ID)
	page.awaitText(".diagnosis", "once it is online")
	page.check(`[...document.querySelectorAll('.diagnosis button')].every(b => b.ariaDisabled)`)
	b.serveOnCPU(c, "porch")

	const fetchLog, fetchCrash, runDoctor, makeBundle, measure, stop = 1, 2, 3, 4, 5, 6
	press := func(place int) {
		t.Helper()
		button := fmt.Sprintf(".diagnosis button:nth-child(%d)", place)
		page.await(fmt.Sprintf("!document.querySelector(%q).matches('[aria-disabled], [aria-busy]')", button))
		page.click(button)
	}
	const newest = ".diagnosis article"
	press(measure)
	page.click("#confirm .danger")
	page.awaitText(newest, "trying the CPU")
	page.screenshot("diagnosis-working")
	press(stop)
	within(t, patience, "the probe's end", func() bool { return len(childrenOf(t, b.Process)) == 1 })

	press(measure)
	page.click("#confirm .danger")
	page.awaitText(newest, "trying the CPU")
	b.setTemperature(95)
	load := b.startLoad()
	page.awaitText(newest, "The device stopped the report early")
	load.stop()
	b.setTemperature(45)

	press(makeBundle)
	page.awaitText(newest, "It is ready")
	press(runDoctor)
	page.awaitText(newest, "a small model is right")
	press(fetchCrash)
	page.awaitText(newest, "the last run crashed: SIGABRT")
	press(fetchLog)
	page.awaitText(newest, "took a request kind=doctor")
	page.awaitText(newest, "<img src=x onerror=alert(1)>")
	page.check(`!document.querySelector('main img') && document.querySelectorAll('.diagnosis article a').length == 4`)
	page.screenshot("diagnosis")
	page.do(chromedp.EmulateViewport(390, 800))
	page.check(`document.documentElement.scrollWidth <= innerWidth`)
	page.screenshot("diagnosis-390")

	b.configure("diagnosis.remote = false\n")
	within(t, patience, "a refusal", func() bool { return c.ctl("logs", "porch").code != 0 })
	press(runDoctor)
	page.awaitText(newest, "remote diagnosis is off")
}
