name: Codex review
on:
  pull_request:
    types: [opened, reopened, synchronize, ready_for_review, edited]
  issue_comment: # zizmor: ignore[dangerous-triggers] no code of the pull request runs
    types: [created]
  workflow_dispatch:
    inputs:
      pr_number: { description: Pull request number, required: true }
permissions: {}
jobs:
  review:
    if: >-
      github.event_name == 'workflow_dispatch' ||
      (github.event_name == 'pull_request' && (github.event.action != 'edited' || github.event.changes.base)) ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/codex-review') &&
      contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association))
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions: { contents: read, pull-requests: write, issues: write }
    concurrency:
      group: codex-review-${{ github.event.pull_request.number || github.event.issue.number || inputs.pr_number }}
      cancel-in-progress: ${{ github.event.action == 'synchronize' }}
    steps:
      - uses: acme/codex-pr-reviewer@v1
        with:
          openai_api_key: ${{ secrets.OPENAI_API_KEY }}
          pr_number: ${{ inputs.pr_number }}
