"""Rows flow from a source through an asset into a store, and out to sinks."""
