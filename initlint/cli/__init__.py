"""The command line. A command is one file here, with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from initlint import __version__
from initlint.findings import InitlintError

COMMANDS = {
    "lint": "find init mistakes in source, without running it",
    "audit": "measure a checkpoint's tensors and flag broken layers",
    "probe": "build a model and run it forward and backward",
    "scale": "print each scheme's std and bound for a pair of fans",
    "rule": "list the rules, or explain one",
}
EXAMPLES = """\
examples:
  initlint lint src/ tests/
  initlint audit model.safetensors
  initlint probe model.py:build --input 32x64

exit status: 0 checked and nothing fails, 1 findings, 2 the job could not be done"""


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Reports hold symbols and users' names, which a pipe's default encoding may not.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        options = _parser(arguments).parse_args(arguments)
        status: int = options.run(options)
        sys.stdout.flush()
    except InitlintError as error:
        return _refuse(str(error))
    except KeyboardInterrupt:
        return _refuse("interrupted; nothing was reported")
    except MemoryError:
        return _refuse("out of memory; nothing was reported. Check the inputs one at a time.")
    except OSError as error:
        # Python flushes stdout again at exit, which would raise once more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2 if isinstance(error, BrokenPipeError) else _refuse(f"cannot go on: {error}")
    except Exception as error:
        # Python's own exit status for a crash is 1, which would read as "findings".
        if os.environ.get("INITLINT_TRACEBACK"):
            raise
        return _refuse(
            f"internal error: {type(error).__name__}: {error}\n"
            "This is a bug in initlint. Set INITLINT_TRACEBACK=1 for the details to report."
        )
    return status


def _refuse(message: str) -> int:
    from initlint.cli.shared import complain

    complain(message)
    return 2


def _parser(arguments: list[str]) -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="initlint",
        description="Catch broken neural-network weight initialisation.",
        epilog=EXAMPLES,
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=f"initlint {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=layout)
        if name in arguments[:1]:
            module = import_module(f"{__name__}.{name}")
            command.description, command.epilog = module.__doc__, module.EXAMPLES
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
