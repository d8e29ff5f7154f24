"""Encoders of raw columns, and what is added to the features and the message graph after the split."""
