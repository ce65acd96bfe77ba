CI_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cryochamber-ci

# Installs the CLIs in $(1) under CI_TOOLS if they are not there, and tests with them.
test-with-agents = CI_TOOLS='$(CI_TOOLS)' AGENT_CLIS='$(1)' bash -euo pipefail -c \
	'. .ci/setup.d/agents.sh && CI=true go test -count=1 ./e2e/agents'

.PHONY: test-agents test-agents-all
test-agents: ## Run the real pi, claude, codex and opencode against a scripted model (needs root, systemd, micromamba)
	$(call test-with-agents,pi claude codex opencode)

test-agents-all: ## The same, with kimi and gemini too
	$(call test-with-agents,pi claude codex opencode kimi gemini)
