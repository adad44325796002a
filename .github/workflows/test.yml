name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  native:
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --no-self-update && rustup default 1.95
      - run: cargo test --locked --no-fail-fast --workspace --all-features
      - name: What Tokio documents, on Tokio and on rt
        if: ${{ !cancelled() }}
        run: cargo test --locked --no-fail-fast --manifest-path tests/documented/Cargo.toml
      - name: The C and C++ tests
        if: ${{ !cancelled() && runner.os != 'Windows' }}
        run: |
          if [ "$RUNNER_OS" = macOS ]; then brew install coreutils; fi
          make --jobs=3 test-c

  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --no-self-update && rustup default 1.95
      - run: |
          sudo apt-get update
          sudo apt-get install --yes clang libclang-rt-dev valgrind libuv1-dev libcurl4-openssl-dev libssl-dev
      - run: make --jobs=4 --output-sync=target verify scale

  # The C tests use POSIX threads, which MSVC lacks.
  mingw:
    runs-on: windows-2025
    timeout-minutes: 60
    env:
      CARGO_BUILD_TARGET: x86_64-pc-windows-gnu
    steps:
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        with:
          msystem: MINGW64
          path-type: inherit
          install: make mingw-w64-x86_64-gcc
      - run: rustup target add x86_64-pc-windows-gnu
      - run: make --jobs=3 test-c CC=gcc CXX=g++
        shell: msys2 {0}
