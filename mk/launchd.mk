.PHONY: test-launchd
test-launchd: ## On the launchd simulator, fail, hang and crash each launchctl call of a chamber's life, before and after it takes effect
	CRYO_TEST_ALL_FAULTS=1 go test -count=1 -timeout 60m -run FaultInEachCall ./e2e/launchd
