"""Assembles the stages into a run: the one loop, the one evaluator, checkpoints and results."""
