BINARIES := cryo cryo-agent cryohub cryo-zulip
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X cryochamber/internal/cli.Version=$(VERSION)
# Root installs for everyone; anyone else in a directory of their own.
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)

export CGO_ENABLED := 0

.PHONY: build install demo test lint bench fuzz clean

build:
	go build -trimpath -ldflags '$(LDFLAGS)' -o bin/ $(addprefix ./cmd/,$(BINARIES))

# Each binary is renamed into place, so a wake that starts meanwhile finds a whole one.
install: build
	@mkdir -p '$(DESTDIR)$(PREFIX)/bin'
	@cd '$(DESTDIR)$(PREFIX)/bin' && for name in $(BINARIES); do \
		install -m 755 '$(CURDIR)/bin/'$$name .$$name.new && mv -f .$$name.new $$name || exit 1; \
	done
	@echo 'Installed $(BINARIES) in $(DESTDIR)$(PREFIX)/bin.'
	@case ":$$PATH:" in *':$(PREFIX)/bin:'*) ;; *) echo 'That is not on your PATH yet; run: export PATH="$(PREFIX)/bin:$$PATH"' ;; esac

demo: build
	bin/cryo demo

# The suites run real service managers, so two at a time is enough for a small machine.
test:
	go test -p 2 -timeout 30m ./...

lint:
	golangci-lint run ./...

bench:
	go test -p 1 -timeout 60m -run '^$$' -bench . ./e2e/...

FUZZTIME ?= 2m
fuzz:
	@for package in $$(grep -rl --include='*_test.go' --exclude-dir=node_modules '^func Fuzz' . | xargs -n1 dirname | sort -u); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s $$package || exit 1; \
		done; \
	done

clean:
	rm -rf bin dist

include $(wildcard mk/*.mk)
