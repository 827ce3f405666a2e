name: Crosscheck
description: Check a pull request in a sandbox and sign a receipt, or set an agent's tool calls against stored state
branding: { icon: check-circle, color: green }

inputs:
  mode:
    description: "evaluate or validate for a pull request; warm to fill the cache on the default branch; check or enforce for tool calls"
    default: "check"
  pr:
    description: "evaluate, validate: the pull request's number or address. The default is the event's"
  target:
    description: "evaluate, validate: a checkout, folder, file or URL, instead of a pull request"
  base:
    description: "evaluate, validate: the base ref of that checkout"
  plan:
    description: "evaluate, validate: your own plan, instead of the base's"
  handoff:
    description: "evaluate, validate: a handoff file"
  waive:
    description: "evaluate, validate: waivers, one a line"
  sandbox:
    description: "evaluate, validate: the sandbox to use, or the weakest to accept"
    default: "bubblewrap"
  producer:
    description: "evaluate: who made the work. The default is the pull request's author, else whoever started the workflow"
  comment:
    description: "evaluate: true posts the result on the pull request"
    default: "false"
  status:
    description: "evaluate: sets the commit status NAME (BASE BRANCH) on the event's commit"
  shard:
    description: "evaluate: I/N does that share of the checks, and uploads a part that clears nothing"
  join:
    description: "evaluate: true gives the verdict from the parts that this workflow run's shards uploaded"
    default: "false"
  packet:
    description: "validate: the packet's folder"
  trust:
    description: "validate: public keys, one a line. The default is the plan's verifiers"
  workflow-id:
    description: "check, enforce: the workflow whose calls are checked (required)"
  project:
    description: "check, enforce: the folder that holds agentskeptic/"
  events:
    description: "check, enforce: the events file, with registry instead of project"
  registry:
    description: "check, enforce: the registry"
  db:
    description: "check, enforce: a SQLite file or a database URL"
  fail-on:
    description: "check, enforce: not_trusted_or_unknown, not_trusted, critical_not_trusted_or_unknown or never"
    default: "not_trusted_or_unknown"
  enforce-coverage-budget:
    description: "check: true fails the step when the coverage budget is not met"
    default: "false"
  extra-args:
    description: "check, enforce: more flags, split at white space"
  signing-key:
    description: "evaluate, warm: a lasting private key, as PEM. The default is a throw-away key"
  token:
    description: "evaluate, validate: the token that reads the pull request and posts the comment"
    default: "${{ github.token }}"
  artifact-suffix:
    description: "Added to the name of the artifact, for a workflow that runs this more than once"
  binary:
    description: "A crosscheck program to run. The default is this release's, and a revision that has none is built"

outputs:
  verdict:
    description: PASS, FAIL or BLOCKED; for a shard, PART; for tool calls, trusted, not_trusted or unknown
    value: ${{ steps.run.outputs.verdict }}
  exit-code:
    description: The command's exit status
    value: ${{ steps.run.outputs.exit-code }}
  commit:
    description: The commit that passed
    value: ${{ steps.run.outputs.commit }}
  packet-path:
    description: The packet's folder
    value: ${{ steps.run.outputs.packet-path }}
  part:
    description: The end of the name of a shard's artifact, such as 1-of-4
    value: ${{ steps.run.outputs.part }}
  signer:
    description: The public key that signed it
    value: ${{ steps.run.outputs.signer }}
  published:
    description: Whether the comment was posted
    value: ${{ steps.run.outputs.published }}
  state-relation:
    description: The certificate's stateRelation
    value: ${{ steps.run.outputs.state-relation }}
  release-critical-verdict:
    description: The verdict on the critical tools
    value: ${{ steps.run.outputs.release-critical-verdict }}
  trust-decision:
    description: safe, unsafe or unknown
    value: ${{ steps.run.outputs.trust-decision }}
  primary-reason-codes:
    description: The codes of the first fault
    value: ${{ steps.run.outputs.primary-reason-codes }}
  recommended-action:
    description: What to do about it
    value: ${{ steps.run.outputs.recommended-action }}
  automation-safe:
    description: Whether a program may do that
    value: ${{ steps.run.outputs.automation-safe }}
  failing-tool-ids:
    description: The tools of steps that are not verified
    value: ${{ steps.run.outputs.failing-tool-ids }}
  failing-witness-kinds:
    description: The kinds of their stores
    value: ${{ steps.run.outputs.failing-witness-kinds }}
  certificate-path:
    description: The certificate
    value: ${{ steps.run.outputs.certificate-path }}
  stdout-path:
    description: The command's stdout
    value: ${{ steps.run.outputs.stdout-path }}
  stderr-path:
    description: The command's stderr
    value: ${{ steps.run.outputs.stderr-path }}

runs:
  using: composite
  steps:
    # A change's own workflow can write to its branch's cache, and take that step out again before anyone looks.
    # So only a workflow of the default branch reads a cache, and only a run for that branch writes one.
    - id: trust
      shell: bash
      env:
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        MODE: ${{ inputs.mode }}
      run: |
        reads=false writes=false
        if [ "${GITHUB_REF:-}" = "refs/heads/$DEFAULT_BRANCH" ]; then
          case "${GITHUB_EVENT_NAME:-}" in
            push | schedule | workflow_dispatch) reads=true writes=true ;;
            workflow_run | pull_request_target) reads=true ;;
          esac
        fi
        printf 'reads=%s\nwrites=%s\n' "$reads" "$writes" >> "$GITHUB_OUTPUT"
        case "$MODE" in evaluate | warm) echo "runs-checks=true" >> "$GITHUB_OUTPUT" ;; *) exit 0 ;; esac
        folder=${XDG_CACHE_HOME:-$HOME/.cache}/crosscheck
        [ "$reads" = false ] || printf 'runs=%s\nkey-file=%s\n' "$folder/kept" "$folder/cache-key.pem" >> "$GITHUB_OUTPUT"

    - id: fetch
      if: inputs.binary == ''
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: |
        release=$GITHUB_SERVER_URL/$REPOSITORY/releases/download/$REF
        archive=crosscheck-$REF-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m).tar.gz
        folder=$RUNNER_TEMP/crosscheck-install/bin
        mkdir -p "$folder"
        get() { curl --fail --silent --location --retry 3 --output "$folder/$1" "$release/$1"; }
        if [ -z "$REF" ] || ! get SHA256SUMS || ! get "$archive"; then
          digest=$(find Cargo.* askama.toml examples references skill src -type f -exec shasum -a 256 {} + | sort | shasum -a 256)
          printf 'builds=true\ndigest=%s\n' "${digest%% *}" >> "$GITHUB_OUTPUT"
          exit 0
        fi
        cd "$folder"
        found=$(shasum -a 256 "$archive")
        if ! grep -qxF -e "$found" -e "${found%% *}  ./$archive" SHA256SUMS; then
          echo "::error::The binary that was fetched does not have the digest that its release names."
          exit 2
        fi
        tar -xzf "$archive" crosscheck

    - id: cache
      if: steps.fetch.outputs.builds == 'true' && steps.trust.outputs.reads == 'true'
      uses: actions/cache/restore@v4
      continue-on-error: true
      with:
        path: ${{ runner.temp }}/crosscheck-install
        key: crosscheck-${{ runner.os }}-${{ runner.arch }}-${{ steps.fetch.outputs.digest }}

    # Away from the workspace, whose Cargo and rustup settings the change could have written.
    - if: steps.fetch.outputs.builds == 'true' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        CROSSCHECK_REPOSITORY: ${{ github.action_repository }}
      run: cargo install --locked --path . --root "$RUNNER_TEMP/crosscheck-install"

    # Now, because a job that fails saves nothing at its end.
    - if: steps.fetch.outputs.builds == 'true' && steps.cache.outputs.cache-hit != 'true' && steps.trust.outputs.writes == 'true'
      uses: actions/cache/save@v4
      continue-on-error: true
      with:
        path: ${{ runner.temp }}/crosscheck-install
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - if: steps.trust.outputs.runs != ''
      uses: actions/cache/restore@v4
      continue-on-error: true
      with:
        path: |
          ${{ steps.trust.outputs.runs }}
          ${{ steps.trust.outputs.key-file }}
        key: crosscheck-runs-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}
        restore-keys: crosscheck-runs-${{ runner.os }}-${{ runner.arch }}-

    # A review changes no file, so the checks are taken from this commit's last packet, if the lasting key signed it.
    - id: earlier
      if: inputs.mode == 'evaluate' && inputs.signing-key != '' && github.event.workflow_run.event == 'pull_request_review'
      shell: bash
      continue-on-error: true
      env:
        GH_TOKEN: ${{ inputs.token }}
        NAME: crosscheck-packet${{ inputs.artifact-suffix }}
      run: |
        run=$(gh api -X GET "repos/$GITHUB_REPOSITORY/actions/artifacts" -f "name=$NAME" \
          --jq '[.artifacts[] | select(.expired | not)] | max_by(.id) | .workflow_run.id // empty')
        echo "run=$run" >> "$GITHUB_OUTPUT"
        echo "folder=$RUNNER_TEMP/crosscheck-earlier" >> "$GITHUB_OUTPUT"

    - if: steps.earlier.outputs.run != ''
      uses: actions/download-artifact@v4
      continue-on-error: true
      with:
        name: crosscheck-packet${{ inputs.artifact-suffix }}
        path: ${{ steps.earlier.outputs.folder }}
        run-id: ${{ steps.earlier.outputs.run }}
        github-token: ${{ inputs.token }}

    - id: parts
      if: inputs.mode == 'evaluate' && inputs.join == 'true'
      shell: bash
      run: echo "folder=$(mktemp -d "$RUNNER_TEMP/crosscheck-parts-XXXXXX")" >> "$GITHUB_OUTPUT"

    # With no run-id, only this workflow run's artifacts are found, which is why their keys can be trusted.
    # If the download fails, the next step says which part is missing, and sets the status.
    - if: steps.parts.outputs.folder != ''
      uses: actions/download-artifact@v4
      continue-on-error: true
      with:
        pattern: crosscheck-part${{ inputs.artifact-suffix }}.*-of-*
        path: ${{ steps.parts.outputs.folder }}

    # Only on a machine that is thrown away after the job.
    - if: steps.trust.outputs.runs-checks == 'true' && runner.os == 'Linux' && runner.environment == 'github-hosted'
      shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq bubblewrap apparmor-profiles
        profile=/usr/share/apparmor/extra-profiles/bwrap-userns-restrict
        [ ! -f "$profile" ] || sudo apparmor_parser --replace "$profile"

    - id: run
      shell: bash
      env:
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_PR: ${{ inputs.pr }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_HANDOFF: ${{ inputs.handoff }}
        INPUT_WAIVE: ${{ inputs.waive }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        INPUT_PRODUCER: ${{ inputs.producer }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_STATUS: ${{ inputs.status }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_JOIN: ${{ inputs.join }}
        INPUT_PACKET: ${{ inputs.packet }}
        INPUT_TRUST: ${{ inputs.trust }}
        INPUT_WORKFLOW_ID: ${{ inputs.workflow-id }}
        INPUT_PROJECT: ${{ inputs.project }}
        INPUT_EVENTS: ${{ inputs.events }}
        INPUT_REGISTRY: ${{ inputs.registry }}
        INPUT_DB: ${{ inputs.db }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_ENFORCE_COVERAGE_BUDGET: ${{ inputs.enforce-coverage-budget }}
        INPUT_EXTRA_ARGS: ${{ inputs.extra-args }}
        CROSSCHECK_SIGNING_KEY: ${{ inputs.signing-key }}
        GITHUB_TOKEN: ${{ inputs.token }}
        CACHE_KEY_FILE: ${{ steps.trust.outputs.key-file }}
        EARLIER_PACKET: ${{ steps.earlier.outputs.folder }}
        PARTS_FOLDER: ${{ steps.parts.outputs.folder }}
        BINARY: ${{ inputs.binary }}
      run: exec "${BINARY:-$RUNNER_TEMP/crosscheck-install/bin/crosscheck}" action

    - if: inputs.mode == 'warm' && steps.trust.outputs.writes == 'true'
      uses: actions/cache/save@v4
      continue-on-error: true
      with:
        path: |
          ${{ steps.trust.outputs.runs }}
          ${{ steps.trust.outputs.key-file }}
        key: crosscheck-runs-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}

    # A part that is not uploaded cannot be joined, so this upload must succeed. A job that is run again replaces it.
    - if: steps.run.outputs.part != ''
      uses: actions/upload-artifact@v4
      with:
        name: crosscheck-part${{ inputs.artifact-suffix }}.${{ steps.run.outputs.part }}
        path: ${{ steps.run.outputs.packet-path }}
        retention-days: 14
        overwrite: true

    # Enterprise Server and Gitea cannot take these uploads, and the verdict stands without them.
    - if: always() && inputs.mode == 'evaluate' && inputs.shard == '' && steps.run.outputs.packet-path != ''
      uses: actions/upload-artifact@v4
      continue-on-error: true
      with:
        name: crosscheck-packet${{ inputs.artifact-suffix }}
        path: ${{ steps.run.outputs.packet-path }}
        retention-days: 14

    - if: always() && steps.run.outputs.certificate-path != ''
      uses: actions/upload-artifact@v4
      continue-on-error: true
      with:
        name: crosscheck-outcome-certificate${{ inputs.artifact-suffix }}
        path: ${{ steps.run.outputs.certificate-path }}
        retention-days: 14
        if-no-files-found: ignore
