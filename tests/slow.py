"""The longer forms of the tests, which only `make test-all` runs."""

import os

import pytest


def slow(*cases):
    """More cases of a parametrized test."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def examples(quick, thorough):
    """How many examples a property test draws."""
    return thorough if os.environ.get("AKPCA_TEST_ALL") else quick
