"""Small parts that every layer shares. They import nothing else from the package."""
