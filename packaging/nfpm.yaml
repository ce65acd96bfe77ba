# Read by build.sh, from a directory that holds one platform's files.
name: cryochamber
arch: ${GOARCH}
platform: linux
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
section: utils
priority: optional
maintainer: The Cryochamber authors
description: |
  Daemonless scheduler for long-running AI agents
  An agent works in a directory, says when it should next wake, and exits.
  A systemd user timer keeps the appointment, so nothing runs in between.
rpm:
  buildhost: localhost
overrides:
  deb:
    # Without these a user has no systemd manager, or cannot keep it after logout.
    recommends: [libpam-systemd, dbus-user-session, polkitd | policykit-1]
contents:
  - src: bin/
    dst: /usr/bin/
    file_info: {mode: 0755}
  - src: completions/cryo.bash
    dst: /usr/share/bash-completion/completions/cryo
  - src: completions/cryo.fish
    dst: /usr/share/fish/vendor_completions.d/cryo.fish
  - src: completions/_cryo
    dst: /usr/share/zsh/vendor-completions/_cryo
    packager: deb
  - src: completions/_cryo
    dst: /usr/share/zsh/site-functions/_cryo
    packager: rpm
  - src: README.md
    dst: /usr/share/doc/cryochamber/README.md
  - src: docs
    dst: /usr/share/doc/cryochamber/docs
    type: tree
  - src: examples
    dst: /usr/share/doc/cryochamber/examples
    type: tree
