package hub_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"cryochamber/e2e/rig"
)

const composer = `textarea[aria-label="Message"]`

// openConsole starts a hub on the real user manager, and a browser beside it.
func openConsole(t testing.TB, size screen, flags ...string) (hub, *browser) {
	t.Helper()
	findChromium(t)
	h := startHub(t, rig.New(t, rig.Systemd), flags...)
	b := newBrowser(t, size)
	t.Cleanup(b.expectCleanConsole)
	return h, b
}

func (h hub) page(id, tab string) string { return h.url + "/c/" + id + tab + "#token=" + h.token }

func (b *browser) say(text string) {
	b.t.Helper()
	b.fill(composer, text)
	b.click("button", "Send")
}

func TestOwnersDayOnAPhone(t *testing.T) {
	h, b := openConsole(t, phone, "--idle", "1s")

	b.open(h.url)
	b.fill("[name=token]", "cryo_wrong")
	b.press(kb.Enter)
	b.see("[role=alert]", "wrong")
	b.fill("[name=token]", h.link)
	b.click("button", "Sign in")

	b.click("a", "Create your first chamber")
	b.click("button", "Morning briefing")
	b.fill("[name=name]", "daily")
	b.fill("[name=agent]", "no-such-agent")
	b.click("button", "Create and start")
	b.see("[role=alert]", "no-such-agent")
	b.fill("[name=agent]", "parrot")
	b.click("summary", "Provider key")
	b.fill("[name=key]", "sk-test-0123456789")
	b.click("button", "Create and start")
	b.see("[data-state=sleeping]", "wakes in")
	dir := h.dir("daily")
	contains(t, h.Read(dir+"/plan.md"), "# Morning briefing")
	contains(t, h.Read(dir+"/cryo.toml"), "ANTHROPIC_API_KEY", "sk-test-0123456789")

	b.say("ping")
	b.see(".outbox .bubble", "You said: ping")

	h.Write("report.csv", "a,b\n1,2\n")
	run(b, chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{h.Path("report.csv")}))
	b.see(".composer button", "report.csv")
	b.fill(composer, "the figures")
	run(b, chromedp.Reload())
	b.until(find(composer, "") + `?.value === "the figures"`)
	b.click("button", "Send")
	b.see(".mine .attachment", "report.csv")
	b.see(".outbox .bubble", "the figures")
	contains(t, h.Run("sh", "-c", `find "$0"/messages/attachments -type f -exec cat {} +`, dir), "a,b\n1,2\n")

	run(b, chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{rig.ModuleRoot() + "/console/public/icon-192.png"}))
	b.see(".composer button", "icon-192.png")
	b.click("button", "Send")
	b.until(`document.querySelector(".mine img")?.naturalWidth === 192`)

	b.click(".tabs a", "Activity")
	b.see(".terminal", "thinking it over")
	b.click(".tabs a", "Sessions")
	b.see(".list li", "all quiet")

	b.click(".tabs a", "TODOs")
	b.fill(`[aria-label="New TODO"]`, "water the plants")
	b.click("button", "Add")
	b.click(".tick", "water the plants")
	b.see(".todo.done", "water the plants")

	b.click(".tabs a", "Plan")
	b.click("button", "Edit")
	b.fill(".editor", "# Mine")
	h.Write(dir+"/plan.md", "# Theirs")
	b.see("pre", "# Theirs")
	b.click("button", "Save plan")
	b.see("[role=alert]", "changed")
	contains(t, h.Read(dir+"/plan.md"), "# Theirs")
	b.click("button", "Replace it with my version")
	b.see(".markdown h2", "Mine")
	contains(t, h.Read(dir+"/plan.md"), "# Mine")

	b.click("button", "Chamber menu")
	b.click("dialog button", "Change agent")
	b.fill("[name=agent]", "parrot --louder")
	b.press(kb.Enter)
	b.seeNo("dialog", "")
	contains(t, h.Read(dir+"/cryo.toml"), "parrot --louder")

	b.click("button", "Chamber menu")
	b.click("dialog button", "Stop")
	b.see("[data-state=stopped]", "")
	h.check(h.Status(dir, "state=stopped"))
	b.click("header button", "Start")
	b.see("[data-state=sleeping]", "")

	b.close()
	h.Eventually(h.NoProcesses)
}

func TestGuestSeesOneChamberUntilRevoked(t *testing.T) {
	h, owner := openConsole(t, desk, "--public")
	id, path := h.create("shared")
	h.create("private")

	owner.open(h.page(id, ""))
	owner.click("button", "Chamber menu")
	owner.click("dialog button", "Invite")
	owner.fill("[name=holder]", "Ada")
	owner.click("button", "Create invite link")
	owner.see(".qr", "")

	guest := newBrowser(t, phone)
	guest.open(eval[string](owner, `document.querySelector(".copyable textarea").value`))
	guest.see(".card", "shared")
	if page := eval[string](guest, "document.body.textContent + location.href"); strings.Contains(page, "private") || strings.Contains(page, "token=") {
		t.Errorf("the guest's page has too much: %s", page)
	}
	guest.click(".card", "shared")
	guest.say("hello from Ada")
	guest.see(".outbox .bubble", "You said: hello from Ada")
	guest.seeNo("button", "Chamber menu")
	h.await(path+"/messages", "messages.-2.from=Ada", "messages.-2.source=guest")

	owner.click("button", "Revoke Ada")
	guest.see("[role=alert]", "revoked")
	guest.seeNo(".bubble", "")
	guest.expectCleanConsole()
}

func TestMarkupStaysText(t *testing.T) {
	h, b := openConsole(t, desk)
	var fetched atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	defer elsewhere.Close()

	const markup = `<img src=x onerror=window.ran=1>`
	h.Run("cryo", "init", markup, "--agent", "parrot")
	h.Run("cryo", "--dir", markup, "start")
	h.Eventually(func() error { return h.Status(markup, "state=sleeping", "session=1") })
	h.Write(markup+"/"+markup+".svg", `<svg xmlns="http://www.w3.org/2000/svg" onload="window.ran=1"/>`)
	h.Run("cryo", "--dir", markup, "send", "--wait", "--from", markup, "--subject", "Re "+markup,
		fmt.Sprintf("Hi %s **bold** &amp; [bad](javascript:window.ran=1) ![pixel](%s/a.png)\n\n<script>window.ran=1</script>", markup, elsewhere.URL))

	expectInert := func() {
		t.Helper()
		if eval[bool](b, `"ran" in window || !!document.querySelector('#app script, img[src=x], a[href^=javascript], img[src^=http]')`) {
			t.Error("markup became part of the page")
		}
	}
	b.open(h.link)
	b.click(".card", markup)
	b.see("h1", markup)
	b.see(".outbox .bubble", "Hi "+markup+" bold & [bad](javascript:window.ran=1) Image: pixel")
	b.see(".outbox .bubble", "<script>")
	b.see(".outbox strong", "bold")
	// Texts that take some parsers minutes, or overflow their stack.
	for _, text := range []string{strings.Repeat("_a*", 30_000), strings.Repeat("*a ", 15_000) + strings.Repeat("b* ", 15_000)} {
		h.Run("cryo", "--dir", markup, "send", "--wait", text+"\n\nthe end")
	}
	b.until(`[...document.querySelectorAll(".bubble")].filter((e) => e.textContent.endsWith("the end")).length === 4`)
	expectInert()
	b.click(".tabs a", "Files")
	b.click(".list a", markup+".svg")
	b.see("pre", "<svg")
	b.see(".attachment", markup)
	expectInert()
	if fetched.Load() != 0 {
		t.Error("a remote image was fetched")
	}
}

func TestOlderPagesAndReconnection(t *testing.T) {
	h, b := openConsole(t, desk)
	id, _ := h.create("long")
	h.fillOutbox("long", 120)
	b.open(h.page(id, ""))
	b.see(".bubble", "Report 119.")
	b.seeNo(".bubble", "Report 69.")
	b.click("button", "Show older messages")
	b.see(".bubble", "Report 69.")
	b.click("button", "Show older messages")
	b.see(".bubble", "Report 0.")
	b.until(`document.querySelectorAll(".outbox").length === 120`)

	h.Run("cryohub", "stop")
	b.see("[role=status]", "Reconnecting")
	b.fill(composer, "typed while down")
	b.press(kb.Enter)
	b.see("[role=alert]", "cannot be reached")
	h.Run("cryo", "--dir", h.dir("long"), "send", "sent while down")
	h.Run("cryohub", "start")
	b.see(".bubble", "sent while down")
	b.seeNo("[role=status]", "Reconnecting")
	b.click("button", "Send")
	b.see(".bubble", "typed while down")
	b.until(`document.querySelectorAll(".mine").length === 2`)
}

// TestEveryPageIsAccessible also takes the screenshots: see screenshotsVar.
func TestEveryPageIsAccessible(t *testing.T) {
	axe := axeSource(t)
	h, b := openConsole(t, desk, "--public")
	views := []struct {
		size   screen
		scheme string
	}{{desk, "light"}, {phone, "dark"}}
	if os.Getenv(screenshotsVar) != "" {
		views = append(views, views...)
		views[2].scheme, views[3].scheme = "dark", "light"
	}
	inspect := func(page, selector, words string) {
		t.Helper()
		b.see(selector, words)
		b.seeNo(".skeleton", "")
		for _, view := range views {
			name := page + "-" + view.size.name + "-" + view.scheme
			b.resize(view.size)
			b.prefer(view.scheme)
			b.audit(name, axe)
			b.screenshot(name)
		}
		b.resize(desk)
	}

	b.open(h.url)
	inspect("sign-in", "button", "Sign in")
	b.open(h.link)
	inspect("empty", ".empty", "No chambers yet")
	furnish(h)
	b.see(".card", "pass 14 of 50")
	b.see(".card", "$0.14 today")
	inspect("overview", ".mark", "")
	b.click(".card", "release-watch")
	inspect("chat", ".question", "")
	for _, tab := range []struct{ label, selector string }{
		{"Activity", ".terminal pre"},
		{"Sessions", ".bars"},
		{"TODOs", ".todo"},
		{"Plan", ".markdown"},
		{"Notes", ".markdown"},
		{"Files", ".list a"},
	} {
		b.click(".tabs a", tab.label)
		inspect(strings.ToLower(tab.label), tab.selector, "")
	}
	b.click("button", "Chamber menu")
	inspect("menu", "dialog", "Restart")
	b.click("dialog button", "Invite")
	b.fill("[name=holder]", "Ada")
	b.press(kb.Enter)
	inspect("invite", "dialog li", "Ada")
	b.press(kb.Escape)
	b.click(".sidebar a", "New chamber")
	inspect("new", "[name=plan]", "")
	b.click(".sidebar a", "Settings")
	inspect("settings", "li", "Ada")
}
