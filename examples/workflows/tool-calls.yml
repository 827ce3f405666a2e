name: Tool calls
on: pull_request

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: ./run-the-agent # writes agentskeptic/events.ndjson and shop.db
      - uses: OWNER/crosscheck@v0.5.0
        with:
          workflow-id: checkout
          project: .
          db: shop.db
