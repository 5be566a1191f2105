"""The drift test: do a batch's features have another mean than the reference's?

`features` turns rows into bounded numbers, and a difference of their means into statistics.
`reference` keeps what the reference showed of those features. `copies` finds its repeated rows, and
`order` whether neighbouring rows are alike. `null` simulates batches that have not drifted, with
the help of `correlated` and `steady`. `batch` tests a batch and `sliding` a moving window.
`columns` says what differs.
"""
