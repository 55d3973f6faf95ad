"""Identification of materials by their spectra."""
