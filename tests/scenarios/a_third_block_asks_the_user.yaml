script:
  executor:
    - answer: {status: BLOCKED, output: Stuck., blockers: [{reason: It is elsewhere., files: [a.py]}]}
    - answer: {status: BLOCKED, output: Stuck., blockers: [{reason: It is elsewhere., files: [b.py]}]}
    - answer: {status: BLOCKED, output: Stuck., blockers: [{reason: It is elsewhere., files: [c.py]}]}
expect:
  outcome: blocked
  attempts: [claude-sonnet-5-6 BLOCKED, claude-sonnet-5-6 BLOCKED, claude-sonnet-5-6 BLOCKED]
  summary: [blocked three times]
