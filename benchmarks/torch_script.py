"""The usual way to check a checkpoint with torch, as the audit's yardstick."""

import sys

import torch
from safetensors.torch import load_file

faults = 0
for name, stored in load_file(sys.argv[1]).items():
    if stored.is_floating_point() and stored.numel() > 1:
        values = stored.float()
        summary = [
            number.item() for number in (values.std(), values.mean(), values.min(), values.max())
        ]
        faulty = not torch.isfinite(values).all() or (values.ndim > 1 and summary[0] < 1e-8)
        faults += faulty
        print(name, *summary, faulty)
sys.exit(faults > 0)
