"""Print each scheme's std, and the bound of its uniform form, for a layer's fans."""

from __future__ import annotations

import argparse
import sys

from initlint.findings import InitlintError, unknown_name
from initlint.reports.text.lines import Line, write
from initlint.theory.activations import ACTIVATIONS, Activation, same_gain
from initlint.theory.schemes import SCHEMES, Scheme

EXAMPLES = """\
examples:
  initlint scale 512 2048
  initlint scale 576 1152 --activation relu    # a 3×3 convolution from 64 to 128 channels"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fan_in", type=int, metavar="FAN_IN")
    parser.add_argument("fan_out", type=int, metavar="FAN_OUT")
    parser.add_argument(
        "--activation", metavar="NAME", help=f"mark the right scheme: {', '.join(ACTIVATIONS)}"
    )


def run(options: argparse.Namespace) -> int:
    activation = _activation(options.activation)
    lines: list[Line] = [[(f"{'scheme':<24}{'gain':>7}{'std':>11}{'bound':>11}", "bold")]]
    try:
        for scheme in SCHEMES.values():
            lines += _rows(scheme, options.fan_in, options.fan_out, activation)
    except (ValueError, OverflowError) as error:
        raise InitlintError(f"{error}.") from error
    if activation is not None and activation.family is None:
        lines.append([(f"Any of these fits {activation.title}.", "")])
    write(lines, sys.stdout)
    return 0


def _activation(name: str | None) -> Activation | None:
    if name is None:
        return None
    spellings = {key.replace("_", ""): activation for key, activation in ACTIVATIONS.items()}
    found = spellings.get(name.lower().replace("_", "").replace("-", ""))
    if found is None:
        raise unknown_name("activation", name, ACTIVATIONS)
    return found


def _rows(scheme: Scheme, fan_in: int, fan_out: int, activation: Activation | None) -> list[Line]:
    def row(gain: float, mark: str = "") -> Line:
        uniform = scheme.distribution == "uniform"
        bound = f"{scheme.bound(fan_in, fan_out, gain):#.4g}" if uniform else ""
        text = (
            f"{scheme.name:<24}{gain:>7.3f}{scheme.std(fan_in, fan_out, gain):>#11.4g}{bound:>11}"
        )
        return [(text + mark, "bold green" if mark else "")]

    if activation is None or scheme.family != activation.family or scheme.mode == "fan_out":
        return [row(scheme.gain)]
    right = row(activation.gain, f"  ← fits {activation.title}")
    return [right] if same_gain(scheme.gain, activation.gain) else [row(scheme.gain), right]
