"""Pure array maths: no parsing, no printing."""
