name: hostcheck
description: Test how an MCP host handles secrets and authority
inputs:
  host:
    description: A built-in host, such as codex@latest. Give this, `adapter` or `recipe`.
    default: ""
  adapter:
    description: The shell command that starts your own adapter
    default: ""
  recipe:
    description: A recipe for a command-line host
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
  working-directory:
    description: The folder from which the adapter, the recipe, the baseline and `out` are found
    default: .
runs:
  using: composite
  steps:
    - name: Take the binary of a release, or else name this source
      id: source
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
        GH_TOKEN: ${{ github.token }}
      run: bash .github/find-binary
    - name: Restore it from the cache
      if: steps.source.outputs.key
      id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/hostcheck
        key: ${{ steps.source.outputs.key }}
    - name: Install hostcheck
      if: steps.source.outputs.key && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # In its own folder, where the caller's rust-toolchain.toml and .cargo do not apply.
      working-directory: ${{ github.action_path }}
      run: cargo +stable install --locked --path harness --root "$RUNNER_TEMP/hostcheck"
    # Saved now, since a job whose host fails would not save it at its end.
    - name: Save it in the cache
      if: steps.source.outputs.key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/hostcheck
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - name: Run hostcheck
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs go through variables, so that no text in them becomes part of the script.
      env:
        HOST: ${{ inputs.host }}
        ADAPTER: ${{ inputs.adapter }}
        RECIPE: ${{ inputs.recipe }}
        PROFILES: ${{ inputs.profiles }}
        FILTER: ${{ inputs.filter }}
        BASELINE: ${{ inputs.baseline }}
        SHARD: ${{ inputs.shard }}
        OUT: ${{ inputs.out }}
      run: bash "$GITHUB_ACTION_PATH/.github/run-action"
