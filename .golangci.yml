version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    # A package imports its own subpackages and lower floors only: see docs/architecture.md.
    depguard:
      rules:
        floor-0:
          list-mode: lax
          files: ["${config-path}/templates/**", "${config-path}/internal/when/**", "${config-path}/internal/text/**", "${config-path}/internal/disk/**", "${config-path}/internal/proc/**", "${config-path}/internal/tomlfile/**", "${config-path}/internal/cli/**", "!$test"]
          allow: [cryochamber/templates, cryochamber/internal/when, cryochamber/internal/text, cryochamber/internal/disk, cryochamber/internal/proc, cryochamber/internal/tomlfile, cryochamber/internal/cli]
          deny: &floors [{pkg: cryochamber/, desc: that package is on the same floor or a higher one}]
        chamber:
          list-mode: lax
          files: ["${config-path}/internal/chamber/**", "!$test"]
          allow: [cryochamber/templates, cryochamber/internal/when, cryochamber/internal/text, cryochamber/internal/disk, cryochamber/internal/proc, cryochamber/internal/tomlfile, cryochamber/internal/cli, cryochamber/internal/chamber]
          deny: *floors
        host:
          list-mode: lax
          files: ["${config-path}/internal/host/**", "!$test"]
          allow: [cryochamber/templates, cryochamber/internal/when, cryochamber/internal/text, cryochamber/internal/disk, cryochamber/internal/proc, cryochamber/internal/tomlfile, cryochamber/internal/cli, cryochamber/internal/host]
          deny: *floors
        units:
          list-mode: lax
          files: ["${config-path}/units/**", "!$test"]
          allow: [cryochamber/templates, cryochamber/internal/when, cryochamber/internal/text, cryochamber/internal/disk, cryochamber/internal/proc, cryochamber/internal/tomlfile, cryochamber/internal/cli, cryochamber/units]
          deny: *floors
        session:
          list-mode: lax
          files: ["${config-path}/session/**", "!$test"]
          allow: [cryochamber/templates, cryochamber/internal/when, cryochamber/internal/text, cryochamber/internal/disk, cryochamber/internal/proc, cryochamber/internal/tomlfile, cryochamber/internal/cli, cryochamber/internal/chamber, cryochamber/internal/host, cryochamber/units, cryochamber/session]
          deny: *floors
        platform:
          list-mode: lax
          files: ["${config-path}/platform/**", "!$test"]
          allow: [cryochamber/templates, cryochamber/internal/when, cryochamber/internal/text, cryochamber/internal/disk, cryochamber/internal/proc, cryochamber/internal/tomlfile, cryochamber/internal/cli, cryochamber/internal/chamber, cryochamber/internal/host, cryochamber/units, cryochamber/platform]
          deny: *floors
        notify:
          list-mode: lax
          files: ["${config-path}/internal/notify/**", "!$test"]
          allow: [cryochamber/templates, cryochamber/internal/when, cryochamber/internal/text, cryochamber/internal/disk, cryochamber/internal/proc, cryochamber/internal/tomlfile, cryochamber/internal/cli, cryochamber/internal/chamber, cryochamber/internal/host, cryochamber/units, cryochamber/internal/notify]
          deny: *floors
        scheduler:
          list-mode: lax
          files: ["${config-path}/scheduler/**", "!$test"]
          allow: [cryochamber/templates, cryochamber/internal/when, cryochamber/internal/text, cryochamber/internal/disk, cryochamber/internal/proc, cryochamber/internal/tomlfile, cryochamber/internal/cli, cryochamber/internal/chamber, cryochamber/internal/host, cryochamber/units, cryochamber/session, cryochamber/platform, cryochamber/internal/notify, cryochamber/scheduler]
          deny: *floors
        zulip:
          list-mode: lax
          files: ["${config-path}/internal/zulip/**", "!$test"]
          allow: [cryochamber/templates, cryochamber/internal/when, cryochamber/internal/text, cryochamber/internal/disk, cryochamber/internal/proc, cryochamber/internal/tomlfile, cryochamber/internal/cli, cryochamber/internal/chamber, cryochamber/internal/host, cryochamber/units, cryochamber/session, cryochamber/platform, cryochamber/internal/notify, cryochamber/internal/zulip]
          deny: *floors
        hub:
          list-mode: lax
          files: ["${config-path}/internal/hub/**", "!$test"]
          allow: [cryochamber/templates, cryochamber/internal/when, cryochamber/internal/text, cryochamber/internal/disk, cryochamber/internal/proc, cryochamber/internal/tomlfile, cryochamber/internal/cli, cryochamber/internal/chamber, cryochamber/internal/host, cryochamber/units, cryochamber/session, cryochamber/platform, cryochamber/internal/notify, cryochamber/scheduler, cryochamber/internal/zulip, cryochamber/internal/hub, cryochamber/console, cryochamber/examples]
          deny: *floors
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
