"""Time the audit beside the usual torch script and, if `sft` (sft-cli) is on PATH, `sft check`.

Usage: python benchmarks/audit_speed.py [MODEL_OR_DTYPE...]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from timing import INITLINT, side_by_side, transformer_shapes, write_safetensors

INPUTS = (
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "facebook/bart-large-cnn",
    "BF16",
    "F16",
)
FUNCTION = "import sys, initlint; initlint.audit_checkpoint(sys.argv[1])"


def measure(label, path, rounds):
    commands = [
        [INITLINT, "audit", path],
        [sys.executable, "-c", FUNCTION, path],
        [sys.executable, Path(__file__).with_name("torch_script.py"), path],
        *([["sft", "check", path]] if shutil.which("sft") else []),
    ]
    (seconds, peak), (function, _), *peers = side_by_side(commands, rounds, statuses=[0])
    others = " | ".join(f"{time:.2f} s, {mb:,.0f} MB: {time / seconds:.1f}×" for time, mb in peers)
    print(f"| {label} | {seconds:.2f} s, {peak:.0f} MB | {function:.2f} s | {others} |", flush=True)


if __name__ == "__main__":
    print("| Checkpoint | `initlint audit` | `audit_checkpoint` | torch script | `sft check` |")
    for name in sys.argv[1:] or INPUTS:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.safetensors")
            if "/" in name:
                # A copy, since sft refuses the Hub cache's links.
                shutil.copy(hf_hub_download(name, "model.safetensors"), path)
                measure(name.partition("/")[2], path, rounds=5)
            else:
                write_safetensors(path, transformer_shapes(4, name), name)
                measure(f"4 GB of {name}", path, rounds=3)
