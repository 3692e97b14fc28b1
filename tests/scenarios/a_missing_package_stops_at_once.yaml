files:
  ages.py: import a_library_that_is_not_installed
expect:
  outcome: error
  attempts: []
  summary: [cannot import a_library_that_is_not_installed, Install]
  conversations: {executor: 0}
