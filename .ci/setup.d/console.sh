# shellcheck shell=bash
# The browser tests need Chromium, and axe-core from the console's packages.
if ! command -v chromium >/dev/null; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core
fi
make console/node_modules/.package-lock.json
