# shellcheck shell=bash
# The agent CLIs that e2e/agents drives, at the versions that the adapters were checked against.
# They need a newer Node than the console does, so they and their Node stay off PATH: the suite
# finds them through CRYO_TEST_AGENTS. AGENT_CLIS chooses which to install.

install_agent_clis() {
	local root=$1 name dir
	local -A package=(
		[pi]=@earendil-works/pi-coding-agent@1.11.0
		[claude]=@anthropic-ai/claude-code@2.1.358
		[codex]=@openai/codex@0.177.4
		[opencode]=opencode-ai@1.19.5
		[kimi]=@moonshot-ai/kimi-code@2.11.1
		[gemini]=@google/gemini-cli@0.72.0
	)
	mkdir -p "$root/bin"
	if [ ! -x "$root/node/bin/node" ]; then
		if ! command -v micromamba >/dev/null; then
			echo "micromamba is needed, to install Node 26 from conda-forge for the agent CLIs" >&2
			return 1
		fi
		micromamba create -q -y -p "$root/node" --override-channels -c conda-forge 'nodejs=26'
	fi
	ln -sfn "$root/node/bin/node" "$root/bin/node"
	for name in ${AGENT_CLIS:-pi claude codex opencode}; do
		dir=$root/$name
		if [ "$(cat "$dir/installed" 2>/dev/null)" != "${package[$name]}" ]; then
			rm -rf "$dir"
			PATH=$root/bin:$PATH npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund \
				--loglevel error "${package[$name]}"
			echo "${package[$name]}" >"$dir/installed"
		fi
		# With install scripts off, the two native programs are taken from their platform's package.
		case $name in
		claude) ln -sfn "$dir/node_modules/@anthropic-ai/claude-code-linux-$(node -p process.arch)/claude" "$root/bin/$name" ;;
		opencode) ln -sfn "$dir/node_modules/opencode-linux-$(node -p process.arch)/bin/opencode" "$root/bin/$name" ;;
		*) ln -sfn "$dir/node_modules/.bin/$name" "$root/bin/$name" ;;
		esac
	done
}

install_agent_clis "$CI_TOOLS/agents"
export CRYO_TEST_AGENTS=$CI_TOOLS/agents/bin
