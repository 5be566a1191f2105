"""From the columns of a batch to the rows that the detectors read."""
