"""The behaviour analysis as steps: functions from `Inputs` to a table, a fit or facts.

The assets, the explorer and `verify` all call these, and differ only in where the inputs come from.
"""
