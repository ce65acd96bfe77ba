# shellcheck shell=bash
# nfpm writes the packages; rpm reads one back.
if ! go version -m "$CI_TOOLS/bin/nfpm" 2>/dev/null | grep -w "$(cut -d@ -f2 packaging/nfpm.version)" >/dev/null; then
	GOBIN=$CI_TOOLS/bin go install "$(cat packaging/nfpm.version)"
fi
if ! command -v rpm >/dev/null; then
	apt-get update -qq || true # one unreachable source must not stop the others
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends rpm
fi
