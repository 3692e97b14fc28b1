first:
  - {command: [run, "Why is 18 no adult?"], outcome: answered}
command: [run, Then mend that, --after, RUN]
script:
  planner:
    - answer: {explanation: {answer: The comparison is strict., places: ["ages.py:2"]}}
    - answer: {summary: Do it, tasks: [{name: Do it, files: [ages.py], instruction: Do it., done_when: {kind: tests_pass}}]}
  executor: [try: age >= 18]
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success]
  told:
    planner:
      1: ["Why is 18 no adult?", The comparison is strict.]
