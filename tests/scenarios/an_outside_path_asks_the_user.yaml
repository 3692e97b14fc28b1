script:
  executor:
    - answer: {status: BLOCKED, output: Stuck., blockers: [{reason: It is elsewhere., files: [../other.py]}]}
expect:
  outcome: blocked
  attempts: [claude-sonnet-5-6 BLOCKED]
  summary: [inside the workspace]
