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
      - name: Build the program and the wheel
        env:
          # The program links to its manual, and writes workflows that use its Action.
          CROSSCHECK_REPOSITORY: ${{ github.repository }}
        run: |
          (cd sdk/python && pipx run maturin build --release --out ../../dist)
          [ "v$(target/release/crosscheck --version | cut -d' ' -f2)" = "$GITHUB_REF_NAME" ]
          tar -czf "dist/crosscheck-$GITHUB_REF_NAME-linux-$(uname -m).tar.gz" LICENSE -C target/release crosscheck
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  npm:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: built
      - name: Pack the npm package around both programs, and try it
        run: |
          for machine in x86_64 aarch64; do
            mkdir "$machine"
            tar -xzf built/crosscheck-*-linux-"$machine".tar.gz -C "$machine"
          done
          sdk/typescript/pack dist linux-x64=x86_64/crosscheck linux-arm64=aarch64/crosscheck
          npm install --global --prefix "$RUNNER_TEMP/npm" ./dist/*.tgz
          [ "v$("$RUNNER_TEMP/npm/bin/crosscheck" --version | cut -d' ' -f2)" = "$GITHUB_REF_NAME" ]
          [ -f "dist/crosscheck-${GITHUB_REF_NAME#v}.tgz" ]
      - uses: actions/upload-artifact@v4
        with:
          name: npm
          path: dist

  publish:
    needs: [build, npm]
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
