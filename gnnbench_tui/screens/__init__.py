"""Whole screens of the workbench, and its dialogs."""
