files:
  ages.py: |
    def is_adult(age):
        return age >= 18
command: [run, Add is_senior beside is_adult]
script:
  planner:
    - answer: {summary: Do it, tasks: [{name: Do it, files: [ages.py, test_senior.py], instruction: Do it., done_when: {kind: red_to_green, items: ["test_senior.py::test_senior"]}}]}
  executor:
    - {tool: write_file, input: {path: test_senior.py, content: "from ages import is_senior\n\ndef test_senior():\n    assert is_senior(65)\n"}}
    - edit: [ages.py, "age >= 18\n", "age >= 18\n\ndef is_senior(age):\n    return age >= 65\n"]
    - answer: {status: SUCCESS, output: I took 65 as the pension age.}
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success]
  conversations: {planner: 1, executor: 1, reviewer: 1}
  told:
    planner:
      0: ["return age >= 18", "assert not is_adult(17)"]
  summary: ["test_senior.py::test_senior went from red to green"]
  message: [I took 65 as the pension age.]
  report: [I took 65 as the pension age.]
