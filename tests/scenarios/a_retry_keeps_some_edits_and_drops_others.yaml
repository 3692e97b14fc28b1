files:
  ages.py: |
    def is_adult(age):
        return age >= 18
command: [run, Add is_senior]
script:
  planner:
    - answer: {summary: Do it, tasks: [{name: Do it, files: [ages.py, test_senior.py, test_oops.py], instruction: Do it., done_when: {kind: red_to_green, items: ["test_senior.py::test_senior"]}}]}
  executor:
    - {tool: write_file, input: {path: test_senior.py, content: "from ages import is_senior\n\ndef test_senior():\n    assert is_senior(65)\n"}}
    - edit: [ages.py, "age >= 18\n", "age >= 18\n\ndef is_senior(age):\n    return age >= 65\n"]
    - {tool: write_file, input: {path: test_oops.py, content: "def test_oops():\n    assert 1 > 2\n"}}
    - done
    - {tool: discard_edits, input: {paths: [test_oops.py]}}
    - done
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 failure, claude-sonnet-5-6 success]
  diff: ["+def is_senior(age):", "+def test_senior():"]
  not_in_diff: [test_oops]
