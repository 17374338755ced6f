"""Without this file, pytest would import tests/operator in place of the standard library's module."""
