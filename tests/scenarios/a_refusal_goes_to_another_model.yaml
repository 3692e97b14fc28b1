script:
  executor: [{text: "No.", stop: refusal}, try: age >= 18]
expect:
  outcome: verified
  attempts: [claude-opus-5-6 success]
  log: [declined this request]
