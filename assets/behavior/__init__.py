"""EMINDS: behaviour sequences, their stages and their patterns."""
