# GitHub runs this as the default branch has it, so no change can rewrite it. The change's code runs only inside
# Crosscheck's sandbox: add no step that checks it out or runs it.
name: Crosscheck verification
on:
  workflow_run:
    workflows: [Crosscheck]
    types: [completed]
  # These runs fill the cache that a change's run starts from.
  push:
    branches: [main]

permissions:
  actions: read
  checks: read
  contents: read
  pull-requests: write
  statuses: write

jobs:
  verify:
    if: github.event_name == 'push' || github.event.workflow_run.conclusion == 'success'
    runs-on: ubuntu-latest
    concurrency: crosscheck-${{ github.event.workflow_run.head_sha || github.sha }}
    # For receipts that hold elsewhere, limit this environment to the default branch and keep the secret in it.
    environment: crosscheck
    steps:
      # Add the steps here that install your toolchains, such as actions/setup-node.

      # This is the default branch, with the merge queue's commits in its history. A pull request needs no checkout.
      - if: github.event_name == 'push' || github.event.workflow_run.event == 'merge_group'
        uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/crosscheck@v0.5.0
        with:
          mode: ${{ github.event_name == 'push' && 'warm' || 'evaluate' }}
          signing-key: ${{ secrets.CROSSCHECK_SIGNING_KEY }}
          status: Crosscheck
          comment: true
          artifact-suffix: -${{ github.event.workflow_run.head_sha }}
