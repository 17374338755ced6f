"""A seeded campaign of faults, and a soak, on the whole product. See docs/reliability.md."""
