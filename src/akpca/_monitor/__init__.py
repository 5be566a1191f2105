"""The fault monitor.

Rows pass through `intake`, are scored by the `detectors`, and become alarms in `tracking`. There
`alerts` decides which alarms deserve a person's time, `explain` names the sensors, and `event_log`
records the events. `training` makes the first `state`. `monitor` is the public face, and `feed` is
the pipeline's.
"""
