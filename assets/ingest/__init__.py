"""From the files in raw/ to each post once."""
