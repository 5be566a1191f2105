"""A monitor's run as one self-contained HTML page, or as figures for a notebook."""

from akpca.report._report import Report

__all__ = ["Report"]
