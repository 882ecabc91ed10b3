"""What the assets work with: the warehouse, the encoder and experiment tracking."""
