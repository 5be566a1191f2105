"""The fault monitor: calibration, the learning guard, gaps, contributions and events."""
