"""Carrying a `ReadPlan` out."""
