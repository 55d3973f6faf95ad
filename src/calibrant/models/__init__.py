"""Regression families and the calibration that they make up."""
