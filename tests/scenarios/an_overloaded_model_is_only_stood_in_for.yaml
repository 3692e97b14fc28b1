script:
  executor:
    - &busy {http: 529, retry_after: 0}
    - *busy
    - *busy
    - *busy
    - *busy
    - *busy
    - try: age > 16
    - try: age >= 18
expect:
  outcome: verified
  attempts: [claude-opus-5-6 failure, claude-sonnet-5-6 success]
  log: ["overloaded, 6 times over. Wait a few minutes."]
