"""Files and pipes as sheets of cells, with a module for each format."""
