"""Source text becomes networks: weights, their inits in order, and what each one feeds."""
