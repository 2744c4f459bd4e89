name: Release
on:
  release:
    types: [published]
permissions:
  contents: write
jobs:
  binaries:
    strategy:
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: |
          cargo install --locked --path harness --root dist
          cargo install --locked --path reference-impl --root dist
      - name: Attach them to the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          archive=hostcheck-$RUNNER_OS-$RUNNER_ARCH.tar.gz
          cp LICENSE-MIT LICENSE-APACHE dist/bin
          tar -czf "$archive" -C dist/bin .
          gh release upload "$GITHUB_REF_NAME" "$archive"
