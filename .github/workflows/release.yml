name: Release

# A tag drafts a release. A run by hand only builds the archives.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_TERM_COLOR: always
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag, the package and the registry entry agree
        run: |
          package=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml | head -n 1)
          entry=$(jq -r .version editors/registry/talaria/agent.json)
          echo "package $package, registry entry $entry, $GITHUB_REF_TYPE $GITHUB_REF_NAME"
          test "$entry" = "$package"
          if [ "$GITHUB_REF_TYPE" = tag ]; then test "$GITHUB_REF_NAME" = "v$package"; fi

  archive:
    needs: version
    strategy:
      fail-fast: false
      matrix:
        include:
          # An older Ubuntu gives binaries that run with an older glibc.
          - { target: x86_64-unknown-linux-gnu, os: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, os: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, os: macos-latest }
          - { target: aarch64-apple-darwin, os: macos-latest }
          - { target: x86_64-pc-windows-msvc, os: windows-latest }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      # So that the Windows binary needs no Visual C++ runtime installed.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --release --locked --target "$TARGET"
      - name: Pack the binary at the archive's top level
        run: |
          mkdir stage dist
          cp README.md LICENSE-APACHE LICENSE-MIT src/provider/catalogue/LICENSE-litellm stage
          cd stage
          if [ "$RUNNER_OS" = Windows ]; then
            cp "../target/$TARGET/release/talaria.exe" .
            7z a "../dist/talaria-$TARGET.zip" -- *
          else
            cp "../target/$TARGET/release/talaria" .
            tar -czf "../dist/talaria-$TARGET.tar.gz" -- *
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.event_name == 'push'
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Add checksums, and the registry entry with this release's address
        working-directory: dist
        run: |
          sha256sum talaria-* > SHA256SUMS
          ../editors/registry/fill.sh "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" . > agent.json
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
