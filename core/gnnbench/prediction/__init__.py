"""A run's trained model at work: on its own data or on new data, into a table or in Python."""
