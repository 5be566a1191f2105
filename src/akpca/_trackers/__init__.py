"""Methods that learn: arrays in, a `Subspace` out. No scikit-learn and no I/O."""
