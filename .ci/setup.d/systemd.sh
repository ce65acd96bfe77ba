# shellcheck shell=bash
# The end-to-end suites start a real user manager; systemd need not be PID 1.
if ! command -v systemd-analyze >/dev/null; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends systemd
fi
