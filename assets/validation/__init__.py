"""Whether the features tell who improved, and how robust that is."""
