"""The same work in PyTorch Geometric. It runs in the peer's own environment, and never imports gnnbench."""
