"""Facts about frameworks, as tables."""
