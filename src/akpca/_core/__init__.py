"""Arrays in, `Subspace` out. Nothing here knows of scikit-learn or of files."""
