"""From rows of normal operation to the first state of a monitor."""
