"""The automatic choice of a calibration."""
