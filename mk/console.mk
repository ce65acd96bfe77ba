.PHONY: console-build console-check

console/node_modules/.package-lock.json: console/package-lock.json
	cd console && npm ci --no-audit --no-fund

console-build: console/node_modules/.package-lock.json ## Build the Agent Console into console/dist (needs Node 20.19+)
	cd console && npm run --silent build

console-check: console/node_modules/.package-lock.json ## Lint and type-check the console, and fail if console/dist is stale
	cd console && npm run --silent check
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
	(cd console && npm run --silent build -- --outDir "$$fresh" --emptyOutDir --logLevel warn) && \
	diff -rq "$$fresh" console/dist || { echo "console/dist is stale: run make console-build and commit it" >&2; exit 1; }
