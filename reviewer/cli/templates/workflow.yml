name: Codex review
on:
  pull_request:
    types: [opened, reopened, synchronize, ready_for_review, edited]
  pull_request_review_comment: { types: [created] }
  issue_comment: { types: [created] } # zizmor: ignore[dangerous-triggers] the pull request's code is never run
  workflow_dispatch:
    inputs:
      pr_number: { description: Pull request number, required: true }
permissions: {}
jobs:
  review:
    # Skip edits that keep the base branch, and comments that cannot be a reply, a command or a finding's id.
    if: >-
      (github.event.action != 'edited' || github.event.changes.base) && (!github.event.comment ||
      github.event.comment.user.type != 'Bot' && (github.event.comment.in_reply_to_id || github.event.issue.pull_request &&
      (contains(github.event.comment.body, '/codex-review') || contains(github.event.comment.body, 'F-'))))
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions: { contents: read, pull-requests: write, issues: write }
    # A new push cancels the running review. Each comment, and each person's thread replies, get a group of their own.
    concurrency:
      group: >-
        codex-review-${{ github.event.pull_request.number || github.event.issue.number || inputs.pr_number }}-${{
        github.event.issue && github.event.comment.id || github.event.comment.user.login }}
      cancel-in-progress: ${{ github.event.action == 'synchronize' }}
    steps:
      - uses: <OWNER>/<REPO>@<COMMIT>
        with:
          openai_api_key: ${{ secrets.OPENAI_API_KEY }}
          pr_number: ${{ inputs.pr_number }}
