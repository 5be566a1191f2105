"""Sizes past which the service refuses a request or a message. docs/service.md lists them."""

MAX_BODY_BYTES = 32 * 2**20  # of a request or a message
MAX_ROWS = 100_000  # in one of them
MAX_SENSORS = 5_000  # of one asset
MAX_ASSETS = 20_000
MAX_NAME_LENGTH = 200  # of an asset or a sensor
MAX_CELL_LENGTH = 1_000
MAX_NOTE_LENGTH = 10_000
MAX_DEPTH = 8  # of the objects within a row
