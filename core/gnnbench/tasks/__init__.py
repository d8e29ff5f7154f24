"""What each task predicts: its examples and labels, its loss and its metrics."""
