# The service's trouble on the way counts as no attempt.
files:
  ages.py: |
    from limits import ADULT

    def is_adult(age):
        return age >= ADULT
  limits.py: |
    ADULT = 19
command: [run, Eighteen is adult]
script:
  planner:
    - answer:
        summary: Mend the bound
        tasks:
          - name: Mend the bound
            files: [ages.py]
            instruction: Make 18 count as adult.
            done_when: {kind: tests_pass, items: ["test_ages.py::test_eighteen"]}
  executor:
    - {http: 429, retry_after: 0}
    - {text: "No.", stop: refusal}
    - edit: [limits.py, "19", "18"]
    - answer: {status: BLOCKED, output: Wrong file., blockers: [{reason: The limit is elsewhere., files: [limits.py]}]}
    - edit: [limits.py, "19", "18"]
    - done
expect:
  outcome: verified
  attempts: [claude-opus-5-6 BLOCKED, claude-opus-5-6 success]
  tool_errors: [limits.py is outside this task]
  told:
    executor:
      3: ["may also edit: limits.py"]
  diff: [+ADULT = 18]
  log: [Rate limited, declined this request]
