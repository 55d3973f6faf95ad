"""Spectral preprocessing."""
