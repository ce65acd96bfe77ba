package hub_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"cryochamber/e2e/rig"
	"cryochamber/internal/chamber"
)

func (h hub) timeGet(path string) time.Duration {
	began := time.Now()
	h.want(http.StatusOK, "GET", path, nil)
	return time.Since(began)
}

// startMany starts real chambers, each with a timer and one session behind it.
// They watch nothing: a host has only 128 inotify instances by default.
func (h hub) startMany(count int) {
	var all errgroup.Group
	all.SetLimit(4)
	for i := range count {
		dir := fmt.Sprintf("many/%04d", i)
		h.Write(dir+"/cryo.toml", "agent = 'parrot'\nwatch_dirs = []\n")
		all.Go(func() error {
			_, err := h.Try("cryo", "--dir", dir, "start")
			return err
		})
	}
	h.check(all.Wait())
	h.await("/api/chambers", fmt.Sprint("len=", count), "*.state!~running", "*.session!~0")
}

func BenchmarkFirstAnswerFromCold(b *testing.B) {
	h := startHub(b, rig.New(b, rig.Systemd), "--idle", "20ms")
	h.create("one")
	rig.ReportMedian(b, "ms", 1, func() time.Duration {
		h.Eventually(h.NoProcesses)
		return h.timeGet("/api/chambers")
	})
}

func BenchmarkList1000Chambers(b *testing.B) {
	h := startHub(b, rig.New(b, rig.Systemd))
	h.startMany(1000)
	rig.ReportMedian(b, "ms", 1, func() time.Duration { return h.timeGet("/api/chambers") })
}

func BenchmarkNewestOf100000Messages(b *testing.B) {
	h := startHub(b, rig.New(b, rig.Systemd))
	_, path := h.create("old")
	h.fillOutbox("old", 100_000)
	// Files that cryo did not write are indexed at the first look.
	indexing := h.timeGet(path + "/messages")
	h.await(path+"/messages", "messages.len=50", "messages.-1.body=Report 99999.")
	rig.ReportMedian(b, "ms", 1, func() time.Duration { return h.timeGet(path + "/messages") })
	b.ReportMetric(indexing.Seconds()*1000, "indexing-ms")
}

// On a chamber with 10,000 messages, each time with no wake under way.
func BenchmarkEveryRoute(b *testing.B) {
	h := startHub(b, rig.New(b, rig.Systemd), "--public")
	h.Write(h.Bin+"/leaky", parrot)
	id, path := h.create("old")
	h.fillOutbox("old", 10_000)
	h.Write(h.dir("old")+"/messages/attachments/a.txt", "text")
	samples := map[string][]time.Duration{}
	for round := 1; round <= 15; round++ {
		fill := strings.NewReplacer("{id}", id, "{token}", "spare", "{todo}", strconv.Itoa(round), "{path...}", "messages/attachments/a.txt")
		for _, p := range permissions(id, h.field(h.want(http.StatusOK, "GET", path+"/plan", nil), "revision")) {
			h.Eventually(h.noWakes)
			method, target, _ := strings.Cut(fill.Replace(p.route), " ")
			began := time.Now()
			response := h.request(method, target+p.query, p.body)
			if response.Header.Get("Content-Type") != "text/event-stream" {
				_, _ = io.Copy(io.Discard, response.Body)
			}
			samples[p.route] = append(samples[p.route], time.Since(began))
			if h.check(response.Body.Close()); response.StatusCode > http.StatusCreated {
				b.Fatalf("%s: %s", p.route, response.Status)
			}
		}
		h.Cryo(h.dir("third"), "clean", "--force")
		h.check(os.RemoveAll(h.dir("third")))
	}
	for _, p := range permissions("", "") {
		rig.Report(b, p.route, map[string]float64{"ms": rig.Median(samples[p.route])})
	}
}

// From before the reply is stored until the page has it and has begun to paint.
func BenchmarkReplyVisibleInOpenPage(b *testing.B) {
	h, browser := openConsole(b, desk)
	id, _ := h.create("one")
	h.fillOutbox("one", 100)
	files, err := chamber.At(h.dir("one"))
	h.check(err)
	browser.open(h.page(id, ""))
	browser.see(".bubble", "Report 99.")
	sent := 0
	rig.ReportMedian(b, "ms", 1, func() time.Duration {
		sent++
		body := fmt.Sprintf("Answer %d.", sent)
		eval[bool](browser, script(`window.seen = new Promise((resolve) => new MutationObserver((_, observer) => {
			if (!document.querySelector(".thread").textContent.includes(%s)) return;
			observer.disconnect();
			requestAnimationFrame(() => resolve(Date.now()));
		}).observe(document.body, {childList: true, subtree: true})); true`, body))
		began := time.Now()
		_, err := files.Post(chamber.Outbox, chamber.Message{From: "agent", Body: body})
		h.check(err)
		return time.UnixMilli(eval[int64](browser, "window.seen")).Sub(began)
	})
}

// The peak, with a stream open and the overview loaded again and again.
func BenchmarkResidentWith100Chambers(b *testing.B) {
	h := startHub(b, rig.New(b, rig.Systemd))
	h.startMany(100)
	h.events()
	for b.Loop() {
		for _, path := range []string{"/", "/api/chambers", "/api/timeline"} {
			h.timeGet(path)
		}
	}
	status := h.Read(fmt.Sprintf("/proc/%d/status", h.hubProcesses()[0].PID))
	kib, err := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindStringSubmatch(status)[1], 64)
	h.check(err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(kib/1024, "peak-MiB")
}

func (h hub) firstLoad() (bytes int64) {
	paths := []string{"/"}
	for _, link := range regexp.MustCompile(`(?:src|href)="(/[^"]+)"`).FindAllStringSubmatch(h.want(http.StatusOK, "GET", "/", nil), -1) {
		paths = append(paths, link[1])
	}
	for _, path := range paths {
		response := h.request("GET", path, nil, "Accept-Encoding", "gzip")
		size, err := io.Copy(io.Discard, response.Body)
		h.check(err)
		h.check(response.Body.Close())
		if response.StatusCode != http.StatusOK {
			h.t.Errorf("%s: %s", path, response.Status)
		}
		bytes += size
	}
	return bytes
}

func BenchmarkFirstLoad(b *testing.B) {
	h := startHub(b, rig.New(b, rig.Portable))
	var size int64
	for b.Loop() {
		size = h.firstLoad()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(size)/1024, "compressed-KiB")
}

func TestFirstLoadIsSmall(t *testing.T) {
	if size := portableHub(t).firstLoad(); size > 100<<10 {
		t.Errorf("the console's first load is %d bytes; the limit is 100 KiB", size)
	}
}
