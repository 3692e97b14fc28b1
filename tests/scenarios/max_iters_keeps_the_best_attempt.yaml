settings: max_iters = 2
script:
  executor: [try: age > 16, try: age < 18]
expect:
  outcome: failed
  attempts: [claude-sonnet-5-6 failure, claude-sonnet-5-6 failure]
  summary: [max_iters]
  diff: ["+    return age > 16"]
  report: [The best attempt (not proven)]
