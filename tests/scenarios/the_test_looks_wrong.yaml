script:
  executor:
    - answer: {status: BLOCKED, output: Stopped., blockers: [{reason: "The test looks wrong, because the law says 19."}]}
expect:
  outcome: blocked
  attempts: [claude-sonnet-5-6 BLOCKED]
  summary: [because the law says 19]
