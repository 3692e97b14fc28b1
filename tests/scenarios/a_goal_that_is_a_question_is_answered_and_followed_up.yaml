# The planner is shown the file that the goal names, and the executor what the planner has read.
files:
  notes/law.txt: The limit is eighteen.
  notes/style.txt: Put the constant first.
first:
  - {command: [run, "Why is 18 no adult?"], outcome: answered}
command: [run, "Then follow law.txt, in the house style", --after, RUN]
script:
  planner:
    - answer: {explanation: {answer: The comparison is strict., places: ["ages.py:2"]}}
    - {tool: read_file, input: {path: notes/style.txt}}
    - answer: {summary: Do it, tasks: [{name: Do it, files: [ages.py], instruction: Do it., done_when: {kind: tests_pass}}]}
  executor: [try: age >= 18]
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success]
  told:
    planner:
      1: ["Why is 18 no adult?", The comparison is strict., The limit is eighteen.]
    executor:
      0: [Put the constant first.]
