name: Codex PR reviewer
description: Codex reviews the pull request, comments on the exact lines, and labels it once every reviewable line is read.
branding:
  icon: eye
  color: gray-dark
inputs:
  openai_api_key:
    description: The model's API key. Optional with the `chat` engine.
  github_token:
    description: "Needs `contents: read`, `pull-requests: write` and `issues: write`."
    default: ${{ github.token }}
  engine:
    description: "`openai` for the Responses API, or `chat` for any Chat Completions server."
    default: openai
  base_url:
    description: The API's address. OpenAI's by default.
  model:
    description: The model that reviews.
    default: gpt-6.2-sol
  effort:
    description: Reasoning effort. `high` by default; the `chat` engine sends none unless you set it.
  label:
    description: Added only after a complete review of the current head.
    default: reviewed_by_codex
  exclude:
    description: Files to keep from the model, as gitignore patterns split at line ends and commas.
  instructions:
    description: The team's own review rules.
  min_severity:
    description: The least severe finding to report (`critical`, `high`, `medium` or `low`).
    default: low
  review_drafts:
    description: Whether drafts are reviewed without being asked for.
    default: "true"
  pr_number:
    description: The pull request to review, for `workflow_dispatch`. The event's by default.
  max_comments:
    description: Comments on lines in one review. The less severe rest goes in the summary.
    default: "25"
  token_budget:
    description: Input plus output tokens for one run.
    default: "2000000"
  timeout_minutes:
    description: Time for reading and verifying. May be a fraction.
    default: "20"
  verify:
    description: Whether a fresh context tries to refute each new finding.
    default: "true"
  verify_model:
    description: The model that verifies. `model` by default.
  fail_on_error:
    description: Whether a failed or incomplete review fails the job.
    default: "true"
  json_path:
    description: Also write the result to this file as JSON.
  sarif_path:
    description: Also write the open findings to this file as SARIF.
outputs:
  status:
    description: "`reviewed`, `incomplete`, `failed` or `skipped`."
  error:
    description: The error class, or empty.
  findings:
    description: How many findings are open.
  review_url:
    description: The review's address, or empty.
runs:
  using: docker
  image: Dockerfile
