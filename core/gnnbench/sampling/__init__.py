"""The strategies that turn training examples into batches: one file each, joined in `build`."""
