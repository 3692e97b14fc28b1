script:
  executor:
    - edit: [ages.py, age > 18, age >= 18]
    - text: I think that should do it!
    - answer:
        status: SUCCESS
        output: Done.
        adaptations:
          - {planned: "ages.py:1", actual: "ages.py:2", lines_before: [a, b, c, d, e, f, g, h], lines_after: []}
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success]
