- id: greenloop
  name: greenloop
  description: Proves what is staged, with the project's tests, linter and type checkers.
  entry: greenloop verify --staged --allow-unproven --allow-empty
  language: python
  pass_filenames: false
  always_run: true
  require_serial: true
