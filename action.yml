name: rmqtopo
description: Lint a RabbitMQ topology, post its plan on a pull request, apply that plan after the merge, and check for drift.

inputs:
  job:
    description: What to do. One of lint, plan, apply and drift.
    required: true
  url:
    description: The management URL, with its account. Every job but lint needs it.
  amqp-url:
    description: The AMQP URL for apply, where it cannot be derived from url.
  path:
    description: The topology's file or folder.
    default: rmqtopo.yaml

# Values reach the scripts only through env. An expression inside a script would be run as shell code.
runs:
  using: composite
  steps:
    - name: Check the inputs
      shell: bash
      env:
        JOB: ${{ inputs.job }}
      run: |
        case "$JOB" in
          lint | plan | apply | drift) ;;
          *) echo "::error::job must be lint, plan, apply or drift"; exit 1 ;;
        esac
        if [ "$JOB" = plan ] && [ "$GITHUB_EVENT_NAME" != pull_request ]; then
          echo "::error::the job plan runs only on the event pull_request"
          exit 1
        fi

    - uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        # Its cache takes a key only from files in the workspace, and this source lies outside it.
        cache: false

    - name: Build rmqtopo
      shell: bash
      run: |
        go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o "$RUNNER_TEMP/rmqtopo/bin/rmqtopo" .
        cp "$GITHUB_ACTION_PATH/ci/rmqtopo-ci" "$RUNNER_TEMP/rmqtopo/bin/"
        echo "$RUNNER_TEMP/rmqtopo/bin" >> "$GITHUB_PATH"

    - name: Lint and test
      if: inputs.job == 'lint' || inputs.job == 'plan'
      shell: bash
      env:
        TOPOLOGY: ${{ inputs.path }}
      run: |
        rmqtopo validate --output github -- "$TOPOLOGY"
        rmqtopo test -- "$TOPOLOGY"

    # A pull request from a fork gets no secrets.
    - name: Plan and comment
      id: plan
      if: inputs.job == 'plan' && github.event.pull_request.head.repo.full_name == github.repository
      shell: bash
      env:
        TOPOLOGY: ${{ inputs.path }}
        RMQTOPO_URL: ${{ inputs.url }}
        LOSE_ROUTES: ${{ contains(github.event.pull_request.labels.*.name, 'lose-routes') }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        GH_TOKEN: ${{ github.token }}
      run: |
        # The plan lies outside the checkout, so that no committed file can pass for it.
        folder=$RUNNER_TEMP/rmqtopo
        status=0
        rmqtopo-ci plan "$TOPOLOGY" "$folder/release.plan" "$LOSE_ROUTES" > "$folder/plan.md" || status=$?
        if [ -s "$folder/plan.md" ]; then
          cat "$folder/plan.md" >> "$GITHUB_STEP_SUMMARY"
          # The mark tells this workflow's comment from those of other workflows, which have the same author.
          export MARK="<!-- rmqtopo plan of ${GITHUB_WORKFLOW_REF%%@*} -->"
          printf '%s\n\n' "$MARK" | cat - "$folder/plan.md" > "$folder/comment.md"
          issues=repos/$GITHUB_REPOSITORY/issues
          earlier=$(gh api "$issues/$PULL_REQUEST/comments" --paginate \
            --jq '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id' | tail -n 1)
          if [ -n "$earlier" ]; then
            gh api "$issues/comments/$earlier" --method PATCH --field "body=@$folder/comment.md" --silent
          else
            gh api "$issues/$PULL_REQUEST/comments" --method POST --field "body=@$folder/comment.md" --silent
          fi
        fi
        exit "$status"

    - if: steps.plan.outcome == 'success'
      uses: actions/upload-artifact@v5
      with:
        name: rmqtopo-plan-${{ github.event.pull_request.number }}
        path: ${{ runner.temp }}/rmqtopo/release.plan*
        if-no-files-found: error

    - name: Fetch the plan that was reviewed
      if: inputs.job == 'apply'
      shell: bash
      env:
        TOPOLOGY: ${{ inputs.path }}
        GH_TOKEN: ${{ github.token }}
      run: |
        commits=repos/$GITHUB_REPOSITORY/commits
        last_change() { gh api "$commits" --method GET --raw-field "sha=$1" --raw-field "path=$TOPOLOGY" --jq '.[0].sha'; }
        here=$(last_change "$GITHUB_SHA")
        latest=$(last_change "$GITHUB_REF_NAME")
        if [ "$here" != "$latest" ]; then
          echo "::error::a later commit has changed the topology, so this plan is out of date"
          exit 1
        fi
        # GitHub also lists the open pull requests that hold a commit.
        request=$(gh api "$commits/$GITHUB_SHA/pulls" --jq 'map(select(.merged_at))[0] // empty | "\(.number) \(.head.sha)"')
        : "${request:?this commit comes from no merged pull request}"
        workflow=$(basename "${GITHUB_WORKFLOW_REF%%@*}")
        # Only the newest run has the plan that the comment shows.
        run=$(gh run list --repo "$GITHUB_REPOSITORY" --workflow "$workflow" --event pull_request --commit "${request#* }" \
          --json databaseId,conclusion --jq '.[0] | select(.conclusion == "success") | .databaseId')
        gh run download "${run:?the latest plan of its pull request did not pass}" --repo "$GITHUB_REPOSITORY" \
          --name "rmqtopo-plan-${request% *}" --dir "$RUNNER_TEMP/rmqtopo"

    - name: Apply
      if: inputs.job == 'apply'
      shell: bash
      env:
        TOPOLOGY: ${{ inputs.path }}
        RMQTOPO_URL: ${{ inputs.url }}
        RMQTOPO_AMQP_URL: ${{ inputs.amqp-url }}
      run: rmqtopo-ci apply "$TOPOLOGY" "$RUNNER_TEMP/rmqtopo/release.plan"

    - name: Check for drift
      if: inputs.job == 'drift'
      shell: bash
      env:
        TOPOLOGY: ${{ inputs.path }}
        RMQTOPO_URL: ${{ inputs.url }}
      run: rmqtopo-ci drift "$TOPOLOGY" markdown >> "$GITHUB_STEP_SUMMARY"
