# shellcheck shell=bash
# A real ntfy server for e2e/notify. Debian 12 has none; conda-forge does.
if ! command -v ntfy >/dev/null; then
	micromamba create -q -y -p "$CI_TOOLS/ntfy" --override-channels -c conda-forge ntfy=2.21.0
	ln -sf "$CI_TOOLS/ntfy/bin/ntfy" "$CI_TOOLS/bin/ntfy"
fi
