"""Model files, and writing any file safely."""
