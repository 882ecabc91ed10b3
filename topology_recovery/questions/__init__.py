"""Whether per-person measures go with an outcome, among people who are otherwise alike."""
