from tests.cli.conftest import (
    _in_scratch_folder,
    _same_rows_are_calibrated_once,
    akpca,
    plant,
    spawn,
)

__all__ = ["_in_scratch_folder", "_same_rows_are_calibrated_once", "akpca", "plant", "spawn"]
