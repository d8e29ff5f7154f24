"""Train graph neural networks from a preset."""
