settings: |
  max_retries = 3
missing_models: [claude-opus-5-6]
script:
  executor: [try: age > 16, try: age > 50, try: age == 18, try: age >= 18]
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 failure, claude-sonnet-5-6 failure, claude-sonnet-5-6 failure, claude-sonnet-5-6 success]
  log: [claude-opus-5-6 is unavailable]
