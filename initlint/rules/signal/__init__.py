"""Rules about a running model, for the probe."""
