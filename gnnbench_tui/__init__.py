"""The terminal interface: the command line and the workbench."""
