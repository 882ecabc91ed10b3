"""The asset graph: short bodies that call the science and declare what they read."""
