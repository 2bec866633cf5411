"""A baseline entry whose finding is gone.

The entry would hide the same fault if it came back. Run with `--write-baseline` to drop it.
Only entries for the files and rules that a run checked can be stale. Always a note.
"""

LANGUAGE = "sh"
BAD = """\
initlint lint --baseline initlint-baseline.json
"""

GOOD = """\
initlint lint --write-baseline initlint-baseline.json
"""
