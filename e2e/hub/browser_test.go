package hub_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"cryochamber/e2e/rig"
)

// A screen is a size of window, in CSS pixels.
type screen struct {
	name          string
	width, height int64
}

var (
	desk  = screen{"desk", 1280, 860}
	phone = screen{"phone", 390, 844}
)

// browser is a headless Chromium with a profile of its own and one tab.
type browser struct {
	t     testing.TB
	ctx   context.Context
	close func()

	mu       sync.Mutex
	messages []chromedp.ConsoleMessage
}

func findChromium(t testing.TB) string {
	t.Helper()
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	rig.Need(t, false, "Chromium is not on PATH, and CHROMIUM does not name it")
	return ""
}

func newBrowser(t testing.TB, size screen) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU, chromedp.Env("HOME="+t.TempDir(), "TZ=UTC"),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocator)
	b := &browser{t: t, ctx: ctx, close: func() { stop(); stopAllocator() }}
	t.Cleanup(b.close)
	// The first action starts the browser, which lives as long as that action's context.
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return // the browser has closed
			}
			b.mu.Lock()
			b.messages = append(b.messages, message)
			b.mu.Unlock()
		}
	}()
	b.resize(size)
	return b
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	b.check(err)
	return value
}

func (b *browser) check(err error) {
	b.t.Helper()
	if err != nil {
		page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
		b.t.Fatalf("%v\n--- the page\n%s", err, page)
	}
}

// script fills each %s of format with an argument as a JavaScript value.
func script(format string, args ...any) string {
	for i, arg := range args {
		args[i], _ = json.Marshal(arg)
	}
	return fmt.Sprintf(format, args...)
}

func eval[T any](b *browser, expression string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

func (b *browser) resize(size screen) {
	b.t.Helper()
	options := []chromedp.EmulateViewportOption{chromedp.EmulateScale(1)}
	if os.Getenv(screenshotsVar) != "" {
		options[0] = chromedp.EmulateScale(2)
	}
	if size == phone {
		options = append(options, chromedp.EmulateMobile, chromedp.EmulateTouch)
	}
	run(b, chromedp.EmulateViewport(size.width, size.height, options...))
}

func (b *browser) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	b.check(err)
}

func (b *browser) open(url string) {
	b.t.Helper()
	run(b, chromedp.Navigate(url))
}

func (b *browser) until(condition string) {
	b.t.Helper()
	b.check(rig.Poll(rig.Patience, func() error {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		if err == nil && !holds {
			err = fmt.Errorf("never true: %s", condition)
		}
		return err
	}))
}

// find is a script for the visible, enabled element that matches selector and
// whose text or label holds words.
func find(selector, words string) string {
	return script(`[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && !e.disabled &&
		(e.textContent + (e.ariaLabel ?? "")).includes(%s))`, selector, words)
}

func (b *browser) see(selector, words string) {
	b.t.Helper()
	b.until(find(selector, words))
}

func (b *browser) seeNo(selector, words string) {
	b.t.Helper()
	b.until("!" + find(selector, words))
}

// click uses the mouse, so it misses an element that something covers.
func (b *browser) click(selector, words string) {
	b.t.Helper()
	b.see(selector, words)
	at := eval[[2]float64](b, `((e) => {
		e.scrollIntoView({block: "center", inline: "center"});
		document.getAnimations().filter((a) => a.effect.getTiming().iterations === 1).forEach((a) => a.finish());
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+find(selector, words)+`)`)
	run(b, chromedp.MouseClickXY(at[0], at[1]))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.see(selector, "")
	eval[bool](b, `((e) => (e.focus(), e.select(), true))(`+find(selector, "")+`)`)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	b.check(err)
}

func (b *browser) press(keys string) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys))
}

// expectCleanConsole fails on an uncaught exception or a breach of the content security policy.
func (b *browser) expectCleanConsole() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, message := range b.messages {
		if message.IsException() || strings.Contains(message.String(), "Content Security Policy") {
			b.t.Errorf("in the browser's console: %s", message)
		}
	}
}

func axeSource(t testing.TB) string {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(rig.ModuleRoot(), "console/node_modules/axe-core/axe.min.js"))
	rig.Need(t, err == nil, "axe-core is not installed; run `npm ci` in console/")
	return string(source)
}

// audit fails on what axe-core finds serious, and on a page wider than the screen.
func (b *browser) audit(page, axe string) {
	b.t.Helper()
	if !eval[bool](b, `"axe" in window`) {
		eval[bool](b, axe+";true")
	}
	findings := eval[[]string](b, `axe.run({resultTypes: ["violations"]}).then(({violations}) => violations
		.filter((v) => v.impact === "serious" || v.impact === "critical")
		.flatMap((v) => v.nodes.map((node) => v.id + ": " + node.html + " " + node.failureSummary)))`)
	findings = append(findings, eval[[]string](b, `[...document.querySelectorAll("html, .scroll, dialog")]
		.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.tagName + " scrolls sideways")`)...)
	for _, finding := range findings {
		b.t.Errorf("%s: %s", page, finding)
	}
}

// screenshotsVar names a directory that gets a picture of each audited page.
const screenshotsVar = "CRYO_SCREENSHOTS"

func (b *browser) screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv(screenshotsVar); dir != "" {
		b.check(os.WriteFile(filepath.Join(dir, name+".png"), run(b, chromedp.CaptureScreenshot()), 0o600))
	}
}
