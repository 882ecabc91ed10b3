"""The study's questions, and their verdicts."""
