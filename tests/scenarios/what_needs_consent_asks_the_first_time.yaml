files:
  ages.py: |
    def is_adult(age):
        return age >= 18
first:
  - {command: [run, Drop the test of forty], outcome: blocked, diff: "-def test_forty():"}
command: [resume, --allow-test-changes]
script:
  planner:
    - answer: {summary: Do it, tasks: [{name: Do it, files: [test_ages.py], instruction: Do it., done_when: {kind: tests_pass}}]}
  executor:
    - edit: [test_ages.py, "\n\ndef test_forty():\n    assert is_adult(40)\n", ""]
    - done
expect:
  outcome: passed
  attempts: [claude-sonnet-5-6 failure, claude-sonnet-5-6 success]
  conversations: {executor: 1}
