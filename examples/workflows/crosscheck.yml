# This only wakes crosscheck-verify.yml. A change can rewrite it, so it decides nothing and is given nothing.
name: Crosscheck
on:
  pull_request:
    types: [opened, reopened, synchronize, edited]
  pull_request_review:
    types: [submitted, edited, dismissed]
  merge_group:

permissions: {}

jobs:
  wake:
    # A new title, or a new review that waives nothing, cannot change the verdict.
    if: >-
      !(github.event_name == 'pull_request' && github.event.action == 'edited' && !github.event.changes.base)
      && !(github.event.action == 'submitted' && !contains(github.event.review.body, '/crosscheck waive'))
    runs-on: ubuntu-latest
    steps:
      - run: "true"
