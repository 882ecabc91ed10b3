"""Files to posts, and the rules that choose the cohort."""
