"""What the tests share: sample projects, a stand-in for the API, and an editor."""
