FAULTS ?= 2000
HOSTS ?= 4
# Systemd or Portable.
ON ?= Systemd
SEED ?= $(shell date +%s)

.PHONY: chaos
chaos: ## Hold the six promises against FAULTS random faults (needs root and systemd)
	CI=true go test -count=1 -timeout=0 -v ./e2e/chaos -run 'On$(ON)|Checker' -faults=$(FAULTS) -hosts=$(HOSTS) -seed=$(SEED)
