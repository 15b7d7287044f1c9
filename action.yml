name: tagwright
description: Label a repository's open issues, by learning from those that people have labelled.

inputs:
  token:
    description: A token that may write issues and read pull requests.
    default: ${{ github.token }}
  write:
    description: Whether to add the labels. With false, the log only shows them.
    default: "true"
  precision:
    description: The share of the added labels that should be right. The default is 0.8.
  threshold:
    description: In place of precision, the lowest score at which to add a label.
  limit:
    description: The most issues to label in one run. The default is 200.
  workflow-labels:
    description: The labels never to learn or add, separated by commas, in place of the usual list.
  bots:
    description: Further accounts whose labels are not to be learnt, separated by commas.
  allow-worse:
    description: With true, a retrained model is used even if it is clearly worse than the last.

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    # hashFiles() sees only the workspace, and the action lies outside it.
    - id: source
      name: Identify this version of tagwright
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find pyproject.toml src -type f -print0 | sort -z | xargs -0 git hash-object | git hash-object --stdin)
        echo "hash=$hash" >> "$GITHUB_OUTPUT"

    # This holds the compiled kernels too, which Numba keeps beside the package.
    - id: program
      uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/tagwright/venv
        key: tagwright-program-${{ runner.os }}-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-${{ steps.source.outputs.hash }}

    - name: Install tagwright
      if: steps.program.outputs.cache-hit != 'true'
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/tagwright/venv"
        "$RUNNER_TEMP/tagwright/venv/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    # An entry cannot be replaced, so each run saves a new one, and restores the latest.
    - id: data
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/tagwright/data
        key: tagwright-data-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: tagwright-data-

    - id: apply
      name: Label the issues
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        WRITE: ${{ inputs.write }}
        PRECISION: ${{ inputs.precision }}
        THRESHOLD: ${{ inputs.threshold }}
        LIMIT: ${{ inputs.limit }}
        ALLOW_WORSE: ${{ inputs.allow-worse }}
        WORKFLOW_LABELS: ${{ inputs.workflow-labels }}
        TAGWRIGHT_BOTS: ${{ inputs.bots }}
      run: |
        data="$RUNNER_TEMP/tagwright/data"
        export XDG_CACHE_HOME="$data/cache" XDG_STATE_HOME="$data/state"
        if [ -n "$WORKFLOW_LABELS" ]; then export TAGWRIGHT_WORKFLOW_LABELS="$WORKFLOW_LABELS"; fi
        options=(${PRECISION:+"--precision=$PRECISION"} ${THRESHOLD:+"--threshold=$THRESHOLD"} ${LIMIT:+"--limit=$LIMIT"})
        if [ "$ALLOW_WORSE" = true ]; then options+=(--allow-worse); fi
        case "$WRITE" in
          true) options+=(--write) ;;
          false) ;;
          *) echo "::error::The input 'write' must be true or false."; exit 2 ;;
        esac

        # The output quotes issues' titles, and the runner would obey a workflow command in one.
        marker=$(openssl rand -hex 16)
        echo "::stop-commands::$marker"
        trap 'echo "::$marker::"' EXIT
        "$RUNNER_TEMP/tagwright/venv/bin/tagwright" apply "github:$GITHUB_REPOSITORY" "${options[@]}" 2>&1

    # Also after a failure, so that an interrupted fetch resumes. GitHub lets no run save a cache if an
    # outsider could have started it, as by opening an issue.
    - if: always() && steps.data.outcome == 'success' && github.event_name != 'issues'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/tagwright/data
        key: ${{ steps.data.outputs.cache-primary-key }}
