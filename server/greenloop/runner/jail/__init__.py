"""The launcher that confines a program on Linux.

It runs before every test process, so it imports nothing of greenloop's and little of Python's.
"""
