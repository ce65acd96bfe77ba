# shellcheck shell=bash
# A real ntfy server for e2e/notify. Debian 12 has none; conda-forge does.
if ! command -v ntfy >/dev/null; then
	if [ ! -x "$CI_TOOLS/ntfy/bin/ntfy" ] && command -v micromamba >/dev/null; then
		micromamba create -q -y -p "$CI_TOOLS/ntfy" -c conda-forge ntfy=2.21.0
	fi
	if [ -x "$CI_TOOLS/ntfy/bin/ntfy" ]; then
		mkdir -p "$CI_TOOLS/bin"
		ln -sf "$CI_TOOLS/ntfy/bin/ntfy" "$CI_TOOLS/bin/ntfy"
	else
		echo "neither ntfy nor micromamba is installed: the test against a real ntfy server will be skipped" >&2
		export CRYO_TEST_WITHOUT_NTFY=1
	fi
fi
