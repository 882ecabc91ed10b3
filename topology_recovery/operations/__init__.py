"""What can be done to a study. Each operation returns values and prints nothing.

A destructive one is a context manager that yields a plan, so that no run can write between
showing the plan and carrying it out.
"""
