- id: greenloop
  name: greenloop check
  description: Runs the tests that your changes can affect, with the project's linter and type checkers.
  entry: greenloop check --allow-unproven
  language: python
  pass_filenames: false
  always_run: true
  require_serial: true
