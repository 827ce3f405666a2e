# One workflow, whose job's status is the gate. The change can rewrite it, so it gets no lasting key and no cache.
name: Crosscheck
on: [pull_request, merge_group]

permissions:
  actions: read
  checks: read
  contents: read
  pull-requests: read

jobs:
  evaluate:
    runs-on: ubuntu-latest
    steps:
      - if: github.event_name == 'merge_group'
        uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/crosscheck@v0.5.0
        with:
          mode: evaluate
