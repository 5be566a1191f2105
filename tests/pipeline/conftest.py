from tests.cli.conftest import _in_scratch_folder, akpca, plant, spawn

__all__ = ["_in_scratch_folder", "akpca", "plant", "spawn"]
