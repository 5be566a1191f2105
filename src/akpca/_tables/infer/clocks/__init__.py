"""Finding a table's time, with a module for each way of writing it."""
