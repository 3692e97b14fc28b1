# The second task also corrects the test that the first has written.
files:
  ages.py: |
    def is_adult(age):
        return age >= 18
  AGENTS.md: Ages are whole years.
command: [run, Add is_senior for 65 and over]
script:
  planner:
    - answer:
        tasks:
          - {name: Add a test, kind: create, files: [test_senior.py], instruction: Test it., done_when: {kind: test_fails, items: ["test_senior.py::test_senior"]}}
          - {name: Add it, files: [ages.py], instruction: Add it., done_when: {kind: tests_pass, items: ["test_senior.py::test_senior"]}}
  executor:
    - {tool: write_file, input: {path: test_senior.py, content: "def test_senior():\n    assert 65 > 64\n"}}
    - done
    - {tool: write_file, input: {path: test_senior.py, content: "from ages import is_senior\n\ndef test_senior():\n    assert is_senior(56)\n"}}
    - done
    - edit: [ages.py, "age >= 18\n", "age >= 18\n\ndef is_senior(age):\n    return age >= 65\n"]
    - edit: [test_senior.py, "(56)", "(65)"]
    - done
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 failure, claude-sonnet-5-6 success, claude-sonnet-5-6 success]
  told:
    planner:
      0: [Ages are whole years., "ages.py: is_adult()"]
    executor:
      1: [does not fail without the change]
      2: [What the earlier tasks did, "+    assert is_senior(56)"]
  summary: ["test_senior.py::test_senior went from red to green"]
