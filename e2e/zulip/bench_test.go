package zulip

import (
	"encoding/pem"
	"testing"
	"time"

	"cryochamber/e2e/rig"
	"cryochamber/internal/zulip/zuliptest"
)

// overHTTPS is a syncing chamber as users have it: the server speaks TLS, and its
// root is one among all of the system's. Only the benchmark starts passes.
func overHTTPS(b *testing.B) pair {
	m, server := rig.New(b, rig.Systemd), zuliptest.NewTLS(b)
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	m.Write("roots.pem", m.Read("/etc/ssl/certs/ca-certificates.crt")+string(root))
	m.Setenv("SSL_CERT_FILE", m.Path("roots.pem"))
	p := link(b, m, "c", server)
	m.Write("c/cryo.toml", "agent = \"scripted\"\nzulip_poll_interval = 3600\n")
	m.Cryo("c", "start")
	p.zulip("sync")
	p.awaitSync("watching=true", "last_sync!=null")
	m.AwaitStatus("c", "state=sleeping", "session=1")
	return p
}

// BenchmarkIdlePass measures the pass's own process, not systemd's work in starting it.
func BenchmarkIdlePass(b *testing.B) {
	p := overHTTPS(b)
	rig.ReportMedian(b, "cpu-ms", 31, func() time.Duration {
		before, pass := p.server.Requests(), p.Command("cryo-zulip", "pass", "--dir", p.dir)
		if must(b, pass.Run()); p.server.Requests() == before {
			b.Fatal("the pass did not poll")
		}
		return pass.ProcessState.UserTime() + pass.ProcessState.SystemTime()
	})
}

// BenchmarkSendToPost measures from the start of `cryo-agent send` until the server has the post.
func BenchmarkSendToPost(b *testing.B) {
	p := overHTTPS(b)
	var want []string
	rig.ReportMedian(b, "ms", 31, func() time.Duration {
		p.Eventually(func() error { return rig.Hold(100*time.Millisecond, p.NoProcesses) })
		send := p.Command("cryo-agent", "send", "hello")
		send.Dir, want = p.dir, append(want, "hello")
		began := time.Now()
		must(b, send.Run())
		p.Eventually(p.posted(want...))
		return p.server.BotPosts()[len(want)-1].Received.Sub(began)
	})
}
