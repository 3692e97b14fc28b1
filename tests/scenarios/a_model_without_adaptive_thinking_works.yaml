plain_models: [claude-sonnet-5-6]
script:
  executor: [try: age >= 18]
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success]
