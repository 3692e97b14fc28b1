script:
  executor:
    - edit: [ages.py, age > 18, age >= 18]
    - text: I think that should do it!
    - done
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success]
