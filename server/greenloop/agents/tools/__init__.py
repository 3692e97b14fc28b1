"""The tools that a model may call: to read the project, to edit it, and to run things in it."""
