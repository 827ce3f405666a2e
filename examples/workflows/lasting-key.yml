# This workflow comes from the default branch, so it may hold a key that the plan's `verifiers` name.
# Never check the pull request out here: its code must run only inside Crosscheck's sandbox.
name: Crosscheck, signed
on: pull_request_target

permissions:
  contents: read
  pull-requests: write
  checks: read

concurrency: crosscheck-${{ github.event.pull_request.number }}

jobs:
  evaluate:
    runs-on: ubuntu-latest
    # Limit this environment to the default branch, and keep the secret in it.
    environment: crosscheck
    steps:
      - uses: OWNER/crosscheck@v0.4.0
        with:
          mode: evaluate
          signing-key: ${{ secrets.CROSSCHECK_SIGNING_KEY }}
          comment: true

  validate:
    needs: evaluate
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: crosscheck-packet
          path: packet
      - uses: OWNER/crosscheck@v0.4.0
        with:
          mode: validate
          packet: packet
