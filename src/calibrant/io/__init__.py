"""Readers, table writers and saved files."""
