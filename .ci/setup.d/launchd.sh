# shellcheck shell=bash
# actionlint checks the workflows; Python's plistlib is the second reader of our plists.
if ! go version -m "$CI_TOOLS/bin/actionlint" 2>/dev/null | grep -w v1.7.12 >/dev/null; then
	GOBIN=$CI_TOOLS/bin go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
fi
if ! command -v python3 >/dev/null || [ ! -e /usr/share/zoneinfo/Asia/Kathmandu ]; then
	apt-get update -qq || true # one unreachable source must not stop the others
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends python3 tzdata
fi
