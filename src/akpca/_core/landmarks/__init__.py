"""Kernel PCA of a whole history, from its moments in the span of a few landmark rows.

    span        the landmarks, and coordinates in the flat that they span in feature space
    moments     the mean and covariance of weighted rows in those coordinates
    sample      a few rows that stand for the history when the landmarks change
    selection   which rows to try as landmarks, and which to drop
    summary     all of these together: absorbing a block, and merging
    survey      a summary of many rows at once
    components  reading a summary
    estimate    how much variance its components miss
    aligning    stable coordinates for its reads
    caveats     when to warn
    tracker     cutting a stream into blocks, and reading between them

The outlier detector uses the same span and moments, for a sample of the rows.

    reservoir   that sample
    screening   values that set no scale, and groups of rows that lie apart
    leave_out   each row's error if it had not been learned
    novelty     the fit without the suspicious rows, and its threshold

Every value is immutable, so a read or an error can change nothing.
"""
