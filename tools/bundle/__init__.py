"""The zip for Windows that holds Calibrant, Python and everything that they need."""
