"""Text scorers: their labelled data, their training, and the cards that describe them."""
