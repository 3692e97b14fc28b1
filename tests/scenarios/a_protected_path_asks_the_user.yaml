script:
  executor:
    - answer: {status: BLOCKED, output: Stuck., blockers: [{reason: It is elsewhere., files: [conftest.py]}]}
expect:
  outcome: blocked
  attempts: [claude-sonnet-5-6 BLOCKED]
  summary: [conftest.py]
