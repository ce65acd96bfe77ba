package launchd

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"cryochamber/e2e/rig"
)

func TestDeliveryJobIsInstalledOnce(t *testing.T) {
	each(t, func(t *testing.T, c chamber) {
		var posts atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
		defer server.Close()
		config := filepath.Join(c.dir, "cryo.toml")
		c.Write(config, c.Read(config)+fmt.Sprintf("notify = [\"generic+%s/\"]\n", server.URL))
		c.Write(c.beside("script"), `cryo-agent send "it is $now"`)
		for i, due := range c.start(5*time.Minute, 10*time.Minute, 15*time.Minute) {
			c.wakeAt(i+2, due, time.Second)
			c.Advance(30 * time.Second)
			if got := posts.Load(); got != int64(i+2) {
				t.Fatalf("%d messages were delivered after %d sessions", got, i+2)
			}
		}
		if c.Notifications() != 2 {
			t.Errorf("%d notifications for a chamber and its delivery job", c.Notifications())
		}
		c.Run("cryo", "stop")
		c.awaitNothingLeft()
	})
}

func TestHubStartsOnAConnection(t *testing.T) {
	each(t, func(t *testing.T, c chamber) {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		c.must(err)
		c.must(free.Close())
		c.Run("cryohub", "start", "--idle", "1s", "--port", strconv.Itoa(free.Addr().(*net.TCPAddr).Port))
		client := http.Client{Timeout: rig.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
		for range 2 {
			c.must(c.Idle())
			response, err := client.Get("http://" + free.Addr().String() + "/api/chambers")
			c.must(err)
			c.must(response.Body.Close())
			if response.StatusCode != http.StatusUnauthorized {
				t.Errorf("a stranger got %s", response.Status)
			}
			c.Eventually(c.Idle)
			c.Reboot(time.Minute)
		}
		c.Run("cryohub", "stop")
		c.awaitNothingLeft()
	})
}
