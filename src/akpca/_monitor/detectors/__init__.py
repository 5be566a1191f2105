"""The models that say how abnormal a row is. None of them decides on an alert."""
