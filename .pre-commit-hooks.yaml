- id: codex-review
  name: Codex review
  description: Reviews the staged changes, and stops the commit on a high or critical finding.
  entry: codex-review diff --staged
  args: [--fail-on, high]
  language: python
  pass_filenames: false
  always_run: true
  require_serial: true
  stages: [pre-commit]
  verbose: true
