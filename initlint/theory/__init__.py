"""Fans, gains and schemes: pure maths on the standard library."""
