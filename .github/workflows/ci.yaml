name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # .ci/run unpacks Prometheus from the distribution's packages.
      - run: sudo apt-get -qq update
      - run: .ci/run
