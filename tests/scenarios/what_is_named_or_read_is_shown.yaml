files:
  ages.py: |
    def is_adult(age):
        return age >= 18
  notes/law.txt: The limit is eighteen.
  notes/style.txt: Put the constant first.
command: [run, "Follow law.txt, in the house style"]
script:
  planner:
    - {tool: read_file, input: {path: notes/style.txt}}
    - answer: {summary: Do it, tasks: [{name: Do it, files: [ages.py], instruction: Do it., done_when: {kind: tests_pass}}]}
  executor: [{edit: [ages.py, age >= 18, 18 <= age]}, done]
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success]
  told:
    planner: {0: [The limit is eighteen.]}
    executor: {0: [Put the constant first.]}
