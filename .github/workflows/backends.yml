name: Back ends

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    name: systemd, portable and the launchd simulator
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      # Root, for the namespaces that hold a private systemd.
      - name: Contract and scenarios
        run: >-
          sudo env "PATH=$PATH" CI=true
          go test -timeout 25m ./units ./platform/... ./e2e/contract ./e2e/launchsim ./e2e/launchd

  macos:
    name: launchd on ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      CRYO_TEST_REAL_LAUNCHD: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: sw_vers
      - name: Plists
        run: go test -run Plist ./units
      - name: Contract
        if: ${{ !cancelled() }}
        run: go test -v -timeout 25m ./e2e/contract
      - name: A chamber's life, and the self-test
        if: ${{ !cancelled() }}
        run: go test -v -run OnARealMac ./e2e/launchd
