"""Folds, cross-validation and the statistics that judge a model."""
