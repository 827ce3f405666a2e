name: Release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build the program, the wheel and the npm package
        env:
          # The program links to its manual, and writes workflows that use its Action.
          CROSSCHECK_REPOSITORY: ${{ github.repository }}
        run: |
          (cd sdk/python && pipx run maturin build --release --out ../../dist)
          [ "v$(target/release/crosscheck --version | cut -d' ' -f2)" = "$GITHUB_REF_NAME" ]
          tar -czf "dist/crosscheck-$GITHUB_REF_NAME-linux-$(uname -m).tar.gz" LICENSE -C target/release crosscheck
          [ "$RUNNER_ARCH" != X64 ] || (cd sdk/typescript && npm ci && npm pack --pack-destination ../../dist)
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          digests=$(sha256sum ./*)
          echo "$digests" > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" ./* --repo "$GITHUB_REPOSITORY" --verify-tag --draft --notes "See CHANGELOG.md."
