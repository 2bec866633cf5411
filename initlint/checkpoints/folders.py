"""Choosing one copy of the weights from a folder's file names, local or on the Hub."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from initlint.checkpoints.formats import readers
from initlint.findings import InitlintError
from initlint.frameworks import tensor_names as names

PIPELINE_INDEX = "model_index.json"
INDEX = re.compile(r"\.index(\.\w+)?\.json$")
SHARD = re.compile(r"-(\d+)-of-(\d+)")
# The names that transformers, diffusers, PEFT and timm save under, best first.
STANDARD_STEMS = ("model", "diffusion_pytorch_model", "pytorch_model", "adapter_model")


class Copy(NamedTuple):
    """One set of weights: a file, an index, or shards that have no index."""

    files: tuple[str, ...]
    # The subfolder, for a pipeline's component.
    component: str = ""


def choose(files: Collection[str]) -> tuple[list[Copy], list[str]]:
    """The copies to audit among relative POSIX paths, and the weight files passed over."""
    if any(file.endswith(".distcp") and "/" not in file for file in files):
        raise InitlintError(
            "it is a torch.distributed checkpoint. Convert it with `python -m "
            "torch.distributed.checkpoint.format_utils dcp_to_torch FOLDER weights.pt`."
        )
    by_folder: dict[str, list[str]] = defaultdict(list)
    for file in sorted(files):
        folder, _, name = file.rpartition("/")
        if not name.startswith(".") and not re.search(names.TRAINING_FILES, name):
            by_folder[folder].append(name)
    holding = [folder for folder, held in by_folder.items() if _copies(held)]
    if PIPELINE_INDEX in files and any(holding):
        folders = [folder for folder in holding if folder]
    elif "" in holding or len(holding) == 1:
        folders = holding[:1] if "" not in holding else [""]
    else:
        remedy = (
            f"Name a subfolder, such as {holding[0]}." if holding else "Name a checkpoint file."
        )
        raise InitlintError(f"the folder holds no weights. {remedy}")
    copies, passed_over = (
        [],
        [f"{folder}/" for folder in holding if folder and folder not in folders],
    )
    for folder in folders:
        best, others = _best_copy(by_folder[folder])
        component = folder if PIPELINE_INDEX in files else ""
        copies.append(Copy(tuple(str(PurePosixPath(folder, name)) for name in best), component))
        passed_over += [str(PurePosixPath(folder, name)) for name in others]
    return copies, passed_over


def _copies(files: list[str]) -> dict[tuple[int, str], list[str]]:
    """Weight files by (format's rank, name without shard number or suffix)."""
    copies = defaultdict(list)
    suffixes = [suffix for reader in readers() for suffix in reader.SUFFIXES]
    for file in files:
        index = INDEX.search(file)
        name = file[: index.start()] if index else SHARD.sub("", file)
        for rank, suffix in enumerate(suffixes):
            if name.endswith(suffix):
                variant = (index and index[1]) or ""
                copies[rank, name.removesuffix(suffix) + variant].append(file)
    return copies


def _best_copy(files: list[str]) -> tuple[list[str], list[str]]:
    copies = _copies(files)
    stems = {re.sub(names.VARIANTS, "", name) for _, name in copies}
    stem = next((stem for stem in STANDARD_STEMS if stem in stems), None)
    if stem is None and len(stems) > 1:
        raise InitlintError(
            f"the folder holds several checkpoints ({', '.join(sorted(stems)[:4])}). "
            "Name the files to audit."
        )
    best = min(key for key in copies if stem in (None, re.sub(names.VARIANTS, "", key[1])))
    chosen = copies.pop(best)
    indexes = [file for file in chosen if INDEX.search(file)]
    if not indexes:
        _check_shards(chosen)
    return indexes[:1] or chosen, [held[0] for held in copies.values()]


def _check_shards(files: list[str]) -> None:
    shard = SHARD.search(files[0])
    if shard and len(files) < int(shard[2]):
        due = (f"-{n:0{len(shard[1])}d}-of-{shard[2]}" for n in range(1, len(files) + 2))
        missing = next(name for part in due if (name := SHARD.sub(part, files[0])) not in files)
        raise InitlintError(f"it needs {missing}, which is missing. Fetch the whole folder.")
