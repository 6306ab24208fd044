name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/tercet/actions
          key: actions-${{ hashFiles('build/locks/*.lock') }}-${{ github.sha }}
          restore-keys: actions-${{ hashFiles('build/locks/*.lock') }}-
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: findings
          path: fuzz-findings
          if-no-files-found: ignore

  speed:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/tercet/actions
          key: actions-${{ hashFiles('build/locks/*.lock') }}-${{ github.sha }}
          restore-keys: actions-${{ hashFiles('build/locks/*.lock') }}-
      # The checkout is a merge, whose first parent is the branch that it goes into.
      - run: ./bazelw run //perf:regress -- --base HEAD~1
