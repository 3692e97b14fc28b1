first:
  - {command: [fix, --executor, claude], outcome: blocked}
command: [resume, --allow-test-changes]
script:
  executor:
    - answer: {status: BLOCKED, output: Stuck., blockers: [{reason: The test is out of date., files: [test_ages.py]}]}
    - edit: [test_ages.py, "assert is_adult(18)", "assert not is_adult(18)"]
    - done
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 BLOCKED, claude-sonnet-5-6 success]
