name: Codex review
on:
  pull_request:
    types: [opened, reopened, synchronize, ready_for_review, edited]
  pull_request_review_comment: { types: [created] }
  issue_comment: { types: [created] } # zizmor: ignore[dangerous-triggers] no code of the pull request runs
  workflow_dispatch:
    inputs:
      pr_number: { description: Pull request number, required: true }
permissions: {}
jobs:
  review:
    # Not for a mere edit, nor for a comment that is a bot's, the reviewer's own, or no reply, command or answer.
    if: >-
      (github.event.action != 'edited' || github.event.changes.base) && (!github.event.comment ||
      github.event.comment.user.type != 'Bot' && !endsWith(github.event.comment.body, '-->') &&
      (github.event.comment.in_reply_to_id || github.event.issue.pull_request &&
      (startsWith(github.event.comment.body, '/codex-review') ||
      contains(github.event.comment.body, ' F-') || contains(github.event.comment.body, '`F-'))))
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions: { contents: read, pull-requests: write, issues: write }
    concurrency: # A command waits for nothing, and a reply only for its author's last: no comment displaces a review.
      group: >-
        codex-review-${{ github.event.pull_request.number || github.event.issue.number || inputs.pr_number }}-${{
        startsWith(github.event.comment.body, '/codex-review') && github.event.comment.id || github.event.comment.user.login }}
      cancel-in-progress: ${{ github.event.action == 'synchronize' }}
    steps:
      - uses: <OWNER>/<REPO>@<COMMIT>
        with:
          openai_api_key: ${{ secrets.OPENAI_API_KEY }}
          pr_number: ${{ inputs.pr_number }}
