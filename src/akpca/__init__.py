"""Kernel PCA for data that keeps arriving and keeps changing."""
