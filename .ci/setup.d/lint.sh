# shellcheck shell=bash
lint_version=2.15.0
if ! golangci-lint version 2>/dev/null | grep -qF "version $lint_version "; then
	GOBIN=$CI_TOOLS/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version"
	hash -r
fi
