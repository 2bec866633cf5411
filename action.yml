name: initlint
description: Catch broken weight initialisation in source and checkpoints
branding:
  icon: activity
  color: blue

inputs:
  command:
    description: lint or audit
    default: lint
  paths:
    description: Files, folders or hf:// addresses, one to a line
    default: .
  args:
    description: Further arguments, one to a line, such as --fail-on=error
    default: ""
  extras:
    description: Extras to install, such as gguf,hub
    default: ""

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      id: python
      with:
        python-version: "3.12"
        update-environment: false
    # Inputs reach the shell as variables, so that it never reads them as code.
    - name: Install initlint
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/initlint"
        "$RUNNER_TEMP/initlint/bin/pip" install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
    - name: Run initlint
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        PATHS: ${{ inputs.paths }}
        ARGS: ${{ inputs.args }}
      run: |
        arguments=()
        while IFS= read -r line; do
          if [ -n "$line" ]; then arguments+=("$line"); fi
        done <<< "$ARGS"$'\n--\n'"$PATHS"
        "$RUNNER_TEMP/initlint/bin/initlint" "$COMMAND" --format=github "${arguments[@]}"
