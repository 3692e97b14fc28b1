settings: |
  models = ["old"]
old_models: [old]
script:
  executor:
    - {http: 400, message: Input is too long for requested model.}
    - try: age >= 18
expect:
  outcome: verified
  attempts: [old success]
  log: [The context was too long]
