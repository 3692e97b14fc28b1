settings: |
  test_timeout = 2
script:
  executor: [try: "age >= 18 and (age > 18 or all(True for _ in iter(int, 1)))", try: age >= 18]
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 failure, claude-sonnet-5-6 success]
  told:
    executor:
      1: [Timed out, test_eighteen, Look for a loop]
