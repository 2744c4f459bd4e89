name: Long checks
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        script: [.ci/long, .ci/hosts --newest]
    runs-on: ubuntu-latest
    timeout-minutes: 180
    container:
      image: rust:bookworm
      # The seal needs namespaces, and the search for secrets needs seccomp.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v6
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          git config --global --add safe.directory '*'
          ${{ matrix.script }}
