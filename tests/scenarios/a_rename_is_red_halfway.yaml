files:
  ages.py: |
    from rules import old_enough

    def is_adult(age):
        return old_enough(age)
  rules.py: |
    def old_enough(age):
        return age >= 18
command: [run, Move old_enough to law.py as of_age]
script:
  planner:
    - answer:
        tasks:
          - {name: Find the callers, kind: research, instruction: "Who calls old_enough?"}
          - {name: Remove rules.py, kind: remove, files: [rules.py], instruction: Remove it., done_when: {kind: path_absent, items: [rules.py]}}
          - {name: Create law.py, kind: create, files: [law.py], instruction: Create it., done_when: {kind: path_exists, items: [law.py]}}
          - {name: Mend the caller, files: [ages.py], instruction: Use it., done_when: {kind: tests_pass, items: [test_ages.py]}}
  executor:
    - edit: [ages.py, age, years]
    - answer: {status: SUCCESS, output: "Only ages.py:4 calls it."}
    - {tool: remove_file, input: {path: rules.py}}
    - done
    - {tool: write_file, input: {path: law.py, content: "def of_age(age):\n    return age >= 18\n"}}
    - done
    - edit: [ages.py, from rules import old_enough, from law import of_age]
    - edit: [ages.py, old_enough(age), of_age(age)]
    - done
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success, claude-sonnet-5-6 partial, claude-sonnet-5-6 partial, claude-sonnet-5-6 success]
  tool_errors: [There is no tool edit_files]
  conversations: {reviewer: 3}
  told:
    executor:
      3: ["Only ages.py:4 calls it.", Still to mend]
  summary: [Passing tests ran the change]
  diff: ["+++ b/law.py", "--- a/rules.py\n+++ /dev/null"]
