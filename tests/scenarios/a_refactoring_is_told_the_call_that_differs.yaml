needs_confinement: true
settings: behaviour_seconds = 60
files:
  test_ages.py: |
    from ages import is_adult


    def test_forty():
        assert is_adult(40)
command: [run, Turn the comparison round, --executor, claude]
script:
  planner:
    - answer:
        summary: Turn it round
        intends: [refactoring]
        tasks:
          - name: Turn it round
            files: [ages.py]
            instruction: Put the constant first.
            done_when: {kind: tests_pass}
  executor: [try: 18 <= age, try: 18 < age]
  reviewer:
    - answer: {approved: true, reason: It is the same comparison.}
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 failure, claude-sonnet-5-6 success]
  told:
    executor:
      1: ["is_adult(18) was False, is now True"]
  diff: ["+    return 18 < age"]
