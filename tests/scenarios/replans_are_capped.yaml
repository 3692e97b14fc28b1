settings: max_replans = 0
script:
  executor:
    - answer: {status: FAILED, output: I cannot see how.}
expect:
  outcome: failed
  attempts: [claude-sonnet-5-6 FAILED]
  summary: [max_replans]
  conversations: {planner: 0, reflector: 1}
