# The retry then keeps some of those edits, and drops others.
files:
  ages.py: |
    def is_adult(age):
        return age >= 18
settings: |
  max_iters = 2
first:
  - {command: [run, Add is_senior], outcome: blocked, diff: "+def test_senior():"}
command: [resume, --answer, It is 65.]
script:
  planner:
    - answer: {summary: Do it, tasks: [{name: Do it, files: [ages.py, test_senior.py, test_oops.py], instruction: Do it., done_when: {kind: red_to_green, items: ["test_senior.py::test_senior"]}}]}
  executor:
    - {tool: write_file, input: {path: test_senior.py, content: "from ages import is_senior\n\ndef test_senior():\n    assert is_senior(65)\n"}}
    - {tool: write_file, input: {path: test_oops.py, content: "def test_oops():\n    assert 1 > 2\n"}}
    - answer: {status: BLOCKED, output: Stuck., blockers: [{reason: "Is it 65 or 67?"}]}
    - edit: [ages.py, "age >= 18\n", "age >= 18\n\ndef is_senior(age):\n    return age >= 65\n"]
    - done
    - {tool: discard_edits, input: {paths: [test_oops.py]}}
    - done
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 BLOCKED, claude-sonnet-5-6 failure, claude-sonnet-5-6 success]
  told:
    executor:
      1: ["greenloop asked: Is it 65 or 67?", "answered: It is 65.", "+def test_senior():"]
  diff: ["+def is_senior(age):", "+def test_senior():"]
  not_in_diff: [test_oops]
