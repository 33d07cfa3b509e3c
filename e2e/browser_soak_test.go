//go:build soak

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"edged/internal/testenv"
)

// browser is Chromium, signed in. Any error of a script, or refusal by the content policy, fails the test.
type browser struct {
	t      *testing.T
	ctx    context.Context
	origin string
	close  func()
}

func openBrowser(t *testing.T, c *controller) *browser {
	return openBrowserAt(t, c, "http://"+c.address())
}

// openBrowserAt takes any certificate, since a test's proxy signs its own.
func openBrowserAt(t *testing.T, c *controller, origin string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium", "chromium")), chromedp.DisableGPU, chromedp.IgnoreCertErrors,
		chromedp.Flag("disable-component-update", true), chromedp.WindowSize(1360, 900), chromedp.WSURLReadTimeout(patience))
	allocated, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocated)
	var listening sync.WaitGroup
	b := &browser{t, ctx, origin, func() { cancel(); release(); listening.Wait() }}
	t.Cleanup(b.close)
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			} else if m.IsException() || m.Source == "security" {
				t.Errorf("the browser says: %s", m)
			}
		}
	})
	b.do(chromedp.Navigate(b.link(c)))
	b.await(`document.readyState == 'complete' && !!document.querySelector('#live')`)
	return b
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, actions...))
}

func (b *browser) await(condition string) {
	b.t.Helper()
	held := false
	defer func() {
		if !held {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
			b.t.Logf("the page is %.3000s", text)
		}
	}()
	within(b.t, patience, condition, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState == 'complete' && "+condition))
		return err == nil && holds // it fails while a page loads
	})
	held = true
}

func (b *browser) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q).textContent.includes(%q)", selector, text))
}

func (b *browser) loadTime(path string) time.Duration {
	b.do(chromedp.Navigate(b.origin + path))
	ms, err := chromedp.Run(b.ctx, chromedp.Evaluate[float64](`performance.getEntriesByType('navigation')[0].loadEventStart`))
	must(b.t, err)
	return time.Duration(ms) * time.Millisecond
}

// link is a new sign-in link, at the address that this browser uses.
func (b *browser) link(c *controller) string {
	_, ticket, _ := strings.Cut(c.ctl("dashboard").want(0), "#")
	return b.origin + "/sign-in#" + ticket
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.origin + path))
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) write(selector, keys string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// run is for what a test arranges or observes, where a user would do nothing.
func (b *browser) run(script string) {
	b.t.Helper()
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("{"+script+"}; true"))
	must(b.t, err)
}

// check does not wait.
func (b *browser) check(condition string) {
	b.t.Helper()
	holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+condition+")"))
	if must(b.t, err); !holds {
		b.t.Errorf("it does not hold that %s", condition)
	}
}

// middle returns where an element is now, for a pointer that then stays put.
func (b *browser) middle(selector string) (x, y float64) {
	b.t.Helper()
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](fmt.Sprintf(
		`(box => [box.x + box.width / 2, box.y + box.height / 2])(document.querySelector(%q).getBoundingClientRect())`, selector)))
	must(b.t, err)
	return at[0], at[1]
}

// setNetwork makes every request of the browser fail, or work again.
func (b *browser) setNetwork(up bool) {
	b.t.Helper()
	blocked := network.SetBlockedURLsParams{URLPatterns: []*network.BlockPattern{{URLPattern: b.origin + "/*", Block: !up}}}
	_, err := chromedp.Call(b.ctx, network.SetBlockedURLs, blocked)
	must(b.t, err)
}

// screenshot saves the whole page in the folder that EDGED_SCREENSHOTS names, if it names one.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("EDGED_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		must(b.t, err)
		write(b.t, filepath.Join(dir, name+".png"), picture)
	}
}
