"""What runs in the worker processes. They read the store, and never write to it."""
