"""The fault monitor. `watch` is its loop, and docs/monitoring.md names its main parts."""
