"""The words of a verdict, and the thresholds behind them."""

IMPROVEMENT, REVERSED = "improvement", "improvement_reversed"  # the built-in questions

ADDS_SIGNAL, NO_EVIDENCE, TOO_FEW = "adds signal", "no evidence", "too few users to tell"
LEVEL = 0.05
SMALLEST_GROUP = 10
LARGEST_MISSED_EFFECT = 0.5  # SD. A study that could miss more has no evidence of absence

SAME, WEAKER, UNCLEAR = "same", "weaker", "unclear"  # what the reversed label shows
