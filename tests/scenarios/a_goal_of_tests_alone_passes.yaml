files:
  ages.py: |
    def is_adult(age):
        return age >= 18
command: [run, Test a newborn]
script:
  planner:
    - answer: {summary: Do it, tasks: [{name: Do it, files: [test_newborn.py], instruction: Do it., done_when: {kind: tests_pass, items: ["test_newborn.py::test_newborn"]}}]}
  executor:
    - {tool: write_file, input: {path: test_newborn.py, content: "import pytest\n\nfrom ages import is_adult\n\n@pytest.mark.parametrize('offset', [0, 1])\ndef test_newborn(newborn, offset):\n    assert not is_adult(newborn + offset)\n"}}
    - answer: {status: BLOCKED, output: Stuck., blockers: [{reason: It needs a fixture., files: [conftest.py]}]}
    - {tool: write_file, input: {path: conftest.py, content: "import pytest\n\n@pytest.fixture\ndef newborn():\n    return 0\n"}}
    - done
expect:
  outcome: passed
  attempts: [claude-sonnet-5-6 BLOCKED, claude-sonnet-5-6 success]
