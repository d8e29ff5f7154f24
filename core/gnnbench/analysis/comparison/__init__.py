"""Runs side by side: one table, overlaid curves, and their exports. No file imports torch."""
