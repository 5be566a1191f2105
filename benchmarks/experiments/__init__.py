"""The experiments of docs/experiments.md. Run `python -m benchmarks.experiments --help`."""
