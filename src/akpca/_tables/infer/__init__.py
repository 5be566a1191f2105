"""From a sample of a sheet to a `ReadPlan`, with a module for each rule."""
