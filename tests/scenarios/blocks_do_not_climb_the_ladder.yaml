script:
  executor:
    - answer: {status: BLOCKED, output: Stuck., blockers: [{reason: It is elsewhere., files: [a.py]}]}
    - answer: {status: BLOCKED, output: Stuck., blockers: [{reason: It is elsewhere., files: [b.py]}]}
    - try: age > 16
    - try: age >= 18
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 BLOCKED, claude-sonnet-5-6 BLOCKED, claude-sonnet-5-6 failure, claude-sonnet-5-6 success]
