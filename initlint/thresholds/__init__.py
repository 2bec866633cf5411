"""Every threshold and limit, each with its reason; one file for each kind of input."""
