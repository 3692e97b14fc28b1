needs_confinement: true
settings: behaviour_seconds = 60
script:
  executor: [try: age >= 18 or age < 0]
  reviewer:
    - answer: {approved: true, reason: Nobody is younger than 0.}
expect:
  outcome: verified
  attempts: [claude-sonnet-5-6 success]
  summary: [It also changes behaviour that no test pins.]
  told:
    reviewer:
      0: ["is_adult(-1) was False, is now True"]
