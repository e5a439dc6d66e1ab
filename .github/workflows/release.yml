name: Release binaries

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-22.04, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - run: cargo build --release --locked
      - run: target/release/subcontract demo
      - run: tar czf subcontract.tar.gz LICENSE-APACHE LICENSE-MIT -C target/release subcontract
      - uses: actions/upload-artifact@v4
        with:
          name: subcontract-${{ runner.os }}-${{ runner.arch }}
          path: subcontract.tar.gz
