settings: |
  max_cost = 0.1
first:
  - {command: [fix, --executor, claude], outcome: failed, summary: $0.10 (max_cost), diff: "+    return age >= 18"}
command: [resume]
script:
  executor:
    - {edit: [ages.py, age > 18, age >= 18], output_tokens: 16000}
    - done
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success]
  told:
    executor:
      1: [are in place, "+    return age >= 18"]
  log: ["about $0."]
