# The change can rewrite this workflow, so it gets no lasting key. The job's status is the gate.
name: Crosscheck
on: pull_request

permissions:
  contents: read
  pull-requests: read
  checks: read

jobs:
  evaluate:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/crosscheck@v0.4.0
        with:
          mode: evaluate
