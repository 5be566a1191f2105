"""Where results and alerts go."""
