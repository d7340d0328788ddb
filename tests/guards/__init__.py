"""The guards of the boundary, each with an edit that takes it out and a test that must then fail."""
