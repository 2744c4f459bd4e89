name: hostcheck
description: Test how an MCP host handles a headers helper and an entitlement context
inputs:
  host:
    description: A built-in host, such as codex@latest. Give this or `adapter`.
    default: ""
  adapter:
    description: The shell command that starts your own adapter
    default: ""
  profiles:
    description: Profiles, separated by spaces. By default, those that the adapter claims.
    default: ""
  filter:
    description: Run only the scenarios whose id matches this pattern
    default: ""
  baseline:
    description: A file of accepted results
    default: ""
  shard:
    description: I/N, to run one of N parts
    default: ""
  out:
    description: The folder for run.json and the reports
    default: hostcheck-results
runs:
  using: composite
  steps:
    - name: Install hostcheck
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH/harness" --root "$RUNNER_TEMP/hostcheck"
    - name: Run hostcheck
      shell: bash
      # Inputs go through variables, so that no text in them becomes part of the script.
      env:
        HOST: ${{ inputs.host }}
        ADAPTER: ${{ inputs.adapter }}
        PROFILES: ${{ inputs.profiles }}
        FILTER: ${{ inputs.filter }}
        BASELINE: ${{ inputs.baseline }}
        SHARD: ${{ inputs.shard }}
        OUT: ${{ inputs.out }}
      run: bash "$GITHUB_ACTION_PATH/.github/run-action"
