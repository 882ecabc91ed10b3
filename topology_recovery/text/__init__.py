"""Text to vectors and scores. Needs only torch, transformers and numpy."""
