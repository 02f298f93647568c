name: Codex PR reviewer
description: Codex reviews each pull request, comments on the lines concerned, and adds a label once it has read the change.
branding:
  icon: eye
  color: gray-dark
inputs:
  openai_api_key:
    description: The API key for the model. It is optional with the `chat` engine.
  github_token:
    description: "The token for GitHub. It needs `contents: read`, `pull-requests: write` and `issues: write`. To set the commit status, it also needs `statuses: write`."
    default: ${{ github.token }}
  engine:
    description: How to connect to the model. Use `openai` for the Responses API, or `chat` for any Chat Completions server.
    default: openai
  base_url:
    description: The URL of the model's API. The default is OpenAI's API.
  model:
    description: The model that reviews. The default is `gpt-6.2-sol`.
  effort:
    description: The model's reasoning effort. The default is `high`, but the `chat` engine sends no effort unless you set one.
  label:
    description: The label to add after a complete review of the pull request's latest commit.
    default: reviewed_by_codex
  exclude:
    description: Files that the model must never see, as gitignore patterns separated by line breaks or commas.
  instructions:
    description: Your team's own review rules, in plain text.
  min_severity:
    description: The lowest severity to report (`critical`, `high`, `medium` or `low`). The default is `low`.
  min_worth:
    description: Each finding is rated from 0 to 100 by how likely a maintainer would be to fix it. A medium or low finding rated below this value goes in a collapsed list in the summary, and gets no comment on its line. The default is 50.
  fail_on:
    description: "A severity. The commit status fails while a finding of this severity or higher is unresolved. The token needs `statuses: write`."
  auto_review:
    description: Whether pull requests are reviewed when they are opened or pushed to. If `false`, they are reviewed only on `/codex-review` or a manual run. The default is `true`.
  review_drafts:
    description: Whether draft pull requests are reviewed automatically. If `false`, they are reviewed only on request. The default is `true`.
  pr_number:
    description: The number of the pull request to review, for `workflow_dispatch`. The default is the pull request that triggered the run.
  max_comments:
    description: The maximum number of comments on lines in one review. Further findings go in the summary. The default is 25.
  token_budget:
    description: The maximum number of input and output tokens for one run. The default is 2000000.
  timeout_minutes:
    description: The time limit in minutes for reading the change and checking the findings. It may be a fraction.
    default: "20"
  verify:
    description: Whether a second model call, the judge, checks and rates each new finding. The default is `true`.
  verify_engine:
    description: The judge's engine, `openai` or `chat`. The default is the value of `engine`.
  verify_base_url:
    description: The URL of the judge's API, if the judge should use a different server.
  verify_api_key:
    description: The API key for `verify_base_url`.
  verify_model:
    description: The judge's model. The default is the value of `model`, unless `verify_engine` differs from `engine`.
  fail_on_error:
    description: Whether a failed or incomplete review fails the job.
    default: "true"
  json_path:
    description: A file to which the result is also written as JSON.
  sarif_path:
    description: A file to which the open findings are also written as SARIF. It is not written if the `findings` output is empty.
  verbose:
    description: Whether to log each request to the model, each tool call and each verdict.
    default: "false"
outputs:
  status:
    description: The outcome of the run (`reviewed`, `incomplete`, `failed` or `skipped`).
  error:
    description: The error class, such as `missing_key`. It is empty if there was no error.
  findings:
    description: The number of open findings, including those from earlier pushes and fixes that are only claimed. It is empty if the run ended without reading the pull request, or if that has never been reviewed.
  review_url:
    description: The URL of the review's summary. It is empty if there is none.
runs:
  using: docker
  image: Dockerfile
