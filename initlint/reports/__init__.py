"""One file for each output format, each with `render(report) -> str`, and what they share."""
