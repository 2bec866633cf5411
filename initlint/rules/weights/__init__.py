"""Rules about tensors, for the audit and the probe."""
