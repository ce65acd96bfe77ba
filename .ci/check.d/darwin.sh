#!/usr/bin/env bash
# Everything builds and passes vet for both kinds of Mac, and the workflows are valid.
(
	set -euo pipefail
	for arch in arm64 amd64; do
		GOOS=darwin GOARCH=$arch CGO_ENABLED=0 go build -o /dev/null ./cmd/...
		GOOS=darwin GOARCH=$arch CGO_ENABLED=0 go vet ./...
	done
	go vet -tags simclock ./internal/when
	actionlint .github/workflows/*.yml
)
