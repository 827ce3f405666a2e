# A suite that has outgrown one machine. Each shard signs its part with a throw-away key, and the
# last job trusts the parts that this run's own jobs uploaded. Make that job the required check.
name: Crosscheck, in shards
on: pull_request

permissions:
  actions: read
  checks: read
  contents: read
  pull-requests: read

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        index: [1, 2, 3, 4]
    steps:
      - uses: OWNER/crosscheck@v0.5.0
        with:
          mode: evaluate
          shard: ${{ matrix.index }}/4

  join:
    needs: shard
    # A required job that is skipped would count as passed.
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/crosscheck@v0.5.0
        with:
          mode: evaluate
          join: true
