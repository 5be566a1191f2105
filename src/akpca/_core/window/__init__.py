"""Kernel PCA of a sliding window. Start with `update`, which is the paper's step."""
