"""An ignore comment that hides no finding.

The code was mended or has moved on, and the comment would now hide a new mistake on that line.
Always a note.
"""

BAD = """\
nn.init.kaiming_normal_(layer.weight)  # initlint: ignore[activation-mismatch]
"""

GOOD = """\
nn.init.kaiming_normal_(layer.weight)
"""
