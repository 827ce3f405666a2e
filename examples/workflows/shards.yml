# A suite that has outgrown one machine. Each shard signs its part with a throw-away key, and the
# last job trusts the keys that this run's own jobs uploaded.
name: Crosscheck, in shards
on: pull_request

permissions:
  contents: read
  pull-requests: read

env:
  GITHUB_TOKEN: ${{ github.token }}
  PULL_REQUEST: ${{ github.event.pull_request.html_url }}
  PRODUCER: ${{ github.event.pull_request.user.login }}
  INSTALL: cargo install --locked --git https://github.com/OWNER/crosscheck --tag v0.4.0

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        index: [1, 2, 3, 4]
    env:
      INDEX: ${{ matrix.index }}
    steps:
      - run: $INSTALL
      - run: |
          mkdir out
          crosscheck key --pem > "out/$INDEX.pub"
          crosscheck evaluate --pr "$PULL_REQUEST" --producer "$PRODUCER" --shard "$INDEX/4" --output "out/part-$INDEX"
      - uses: actions/upload-artifact@v4
        with:
          name: part-${{ matrix.index }}
          path: out

  join:
    needs: shard
    # A required job that is skipped would count as passed.
    if: always()
    runs-on: ubuntu-latest
    steps:
      - run: $INSTALL
      - uses: actions/download-artifact@v4
        with:
          pattern: part-*
          merge-multiple: true
      - run: |
          trust=()
          for key in ./*.pub; do trust+=(--trust "$key"); done
          crosscheck evaluate --pr "$PULL_REQUEST" --producer "$PRODUCER" "${trust[@]}" --join part-*
