"""`akpca serve`. docs/contributing.md follows a row through it."""
