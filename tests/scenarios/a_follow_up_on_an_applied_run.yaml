files:
  ages.py: |
    def is_adult(age):
        return age >= 18
first:
  - {command: [run, Add is_senior, --apply], outcome: verified}
command: [run, "Good, but it starts at 60", --after, RUN]
script:
  planner:
    - answer: {summary: Do it, tasks: [{name: Do it, files: [ages.py, test_senior.py], instruction: Do it., done_when: {kind: red_to_green, items: ["test_senior.py::test_senior"]}}]}
    - answer: {summary: Do it, tasks: [{name: Do it, files: [ages.py], instruction: Do it., done_when: {kind: red_to_green, items: ["test_senior.py::test_senior"]}}]}
  executor:
    - {tool: write_file, input: {path: test_senior.py, content: "from ages import is_senior\n\ndef test_senior():\n    assert is_senior(65)\n"}}
    - edit: [ages.py, "age >= 18\n", "age >= 18\n\ndef is_senior(age):\n    return age >= 65\n"]
    - answer: {status: SUCCESS, output: I guessed at 65.}
    - edit: [ages.py, ">= 65", ">= 60"]
    - {tool: read_file, input: {path: test_senior.py}}
    - answer: {status: BLOCKED, output: Stuck., blockers: [{reason: It needs a test., files: [test_senior.py]}]}
    - edit: [test_senior.py, "(65)\n", "(65)\n    assert is_senior(60)\n"]
    - done
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 BLOCKED, claude-sonnet-5-6 success]
  told:
    planner:
      1: ["The programmer asked: Add is_senior", This is in the files already]
  diff: ["-    return age >= 65", "+    return age >= 60"]
