name: Nightly fuzzing

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/tercet/actions
          key: actions-${{ hashFiles('build/locks/*.lock') }}-${{ github.sha }}
          restore-keys: actions-${{ hashFiles('build/locks/*.lock') }}-
      - uses: actions/cache/restore@v4
        with:
          path: fuzz-corpus
          key: corpus-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: corpus-${{ matrix.shard }}-
      - run: ./bazelw run --config=coverage //fuzz:campaign -- --minutes 60 --seed "$SEED"
        env:
          SEED: ${{ github.run_id }}-${{ matrix.shard }}
      - run: >-
          ./bazelw run --config=coverage //fuzz:campaign -- --graphs --minutes 10 --seed "$SEED"
          --corpus "$RUNNER_TEMP/graphs"
        if: ${{ !cancelled() }}
        env:
          SEED: ${{ github.run_id }}-${{ matrix.shard }}
      - run: ./bazelw run //fuzz:onnx_models -- --minutes 15 --seed "$SEED"
        if: ${{ !cancelled() }}
        env:
          SEED: ${{ github.run_id }}-${{ matrix.shard }}
      - run: >-
          ./bazelw run //fuzz:operators -- --minutes 30 --seed "$SEED"
          --device cpu,cpu,vulkan,hopper-sim
        if: ${{ !cancelled() }}
        env:
          SEED: ${{ github.run_id }}-${{ matrix.shard }}
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: fuzz-corpus
          key: corpus-${{ matrix.shard }}-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: findings-${{ matrix.shard }}
          path: fuzz-findings
          if-no-files-found: ignore

  parsers:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        target: [artifacts, gguf, onnx_import, tensor_files]
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: parser-corpus
          key: ${{ matrix.target }}-${{ github.run_id }}
          restore-keys: ${{ matrix.target }}-
      - run: ./bazelw run //fuzz/parsers:seeds -- parser-corpus
      - run: >-
          ./bazelw run --config=fuzz "//fuzz/parsers:$TARGET" -- "$PWD/parser-corpus/$TARGET"
          -max_total_time=900 "-exact_artifact_path=$PWD/failing-input"
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: parser-corpus
          key: ${{ matrix.target }}-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: failing-${{ matrix.target }}
          path: failing-input
          if-no-files-found: ignore
