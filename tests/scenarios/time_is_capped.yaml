files:
  test_waits.py: |
    import threading

    def test_waits():
        threading.Event().wait()
settings: max_minutes = 0.02
expect:
  outcome: failed
  attempts: []
  summary: [max_minutes]
