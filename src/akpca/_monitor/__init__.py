"""The fault monitor.

Rows pass through `intake`, are scored by the `detectors`, and become alarms in `tracking`. For
each, `alarms` asks the policy in `alerts` whether it deserves a person's time, has `explain` name
the sensors, and records the event in the `event_log`. `training` makes the first `state`.
`monitor` is the public face, and `feed` is the pipeline's.
"""
