files:
  ages.py: |
    def is_adult(age):
        raise NotImplementedError
command: [fix]
script:
  executor:
    - edit: [ages.py, raise NotImplementedError, return age >= 18]
    - done
expect:
  outcome: verified
  attempts: [builtin FAILED, claude-sonnet-5-6 success]
  conversations: {planner: 0, reflector: 0}
  told:
    executor:
      0: [NotImplementedError, "age = 17", The built-in search tried first]
