name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      # Some tests act as a second user or need user namespaces, and on Linux a skip is a failure.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo chown -R root . && sudo chmod o+x ~ && sudo env "PATH=$PATH" bash .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: brew install coreutils jj git-lfs tmux fish
      - run: make .venv/installed && .venv/bin/treeward doctor --self-test
      - run: make test
