"""The scikit-learn face: settings, validation and names."""
