"""Tensors become a description: statistics, roles, the schemes that fit, and a stage."""
