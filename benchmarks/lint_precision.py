"""List every warning and error on real projects, for reading, and what was left unresolved.

python benchmarks/lint_precision.py [PACKAGE_OR_FOLDER ...]
"""

import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from initlint import lint_paths


def main():
    total = Counter()
    for name in sys.argv[1:] or ["transformers", "diffusers", "peft", "torch"]:
        folder = Path(name) if Path(name).is_dir() else Path(find_spec(name).origin).parent
        report = lint_paths(folder.absolute())
        for finding in report.failing:
            place = (
                f"{Path(finding.path).relative_to(folder.absolute().parent)}:{finding.span.line}"
            )
            print(f"  {place}: {finding.rule}: {finding.message}")
        for problem in report.problems:
            print(f"  refused {problem}")
        counts = report.counts | {"failing": len(report.failing), "refused": len(report.problems)}
        counts["notes"] = len(report.findings) - len(report.failing)
        print(f"{name}: {counts}", flush=True)
        total.update(counts)
    print(f"total: {dict(total)}")


if __name__ == "__main__":
    main()
