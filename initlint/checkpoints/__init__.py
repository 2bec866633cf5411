"""A file, folder, index or Hub address becomes one list of named tensors."""

from __future__ import annotations

from pathlib import Path

from initlint.checkpoints import folders, hub, quantised
from initlint.checkpoints.formats import read_file
from initlint.checkpoints.parts import model_part
from initlint.checkpoints.sidecars import neighbour, read_json
from initlint.checkpoints.stored import FETCH_AGAIN, StoredCheckpoint, check_limit
from initlint.findings import InitlintError
from initlint.thresholds import inputs as limits


def open_checkpoint(address: str, key: str | None = None) -> StoredCheckpoint:
    """Reads headers only; the values are read when each tensor's chunks are asked for."""
    try:
        path, files = (
            hub.fetch(address) if address.startswith(hub.SCHEME) else (Path(address), None)
        )
        if not path.exists():
            raise InitlintError("no such file or folder. Check the path.")
        if path.is_dir():
            return _open_folder(path, files or _files_in(path), key)
        return _open_files([path], key, named=path)
    except OSError as error:
        raise InitlintError(f"cannot read it: {error}. Check its permissions.") from error


def _files_in(folder: Path) -> list[str]:
    paths = (*folder.glob("*"), *folder.glob("[!.]*/*"))
    return [path.relative_to(folder).as_posix() for path in paths if not path.is_dir()]


def _open_folder(folder: Path, files: list[str], key: str | None) -> StoredCheckpoint:
    copies, passed_over = folders.choose(files)
    whole = StoredCheckpoint([])
    for copy in copies:
        part = _open_files([folder / file for file in copy.files], key, named=folder)
        if copy.component:
            for tensor in part.tensors:
                tensor.name, tensor.component = f"{copy.component}.{tensor.name}", copy.component
            whole.tensors += part.tensors
        else:
            whole = part
    if passed_over:
        read = ", ".join(copy.files[0] for copy in copies)
        whole.remarks.append(f"Read {read}; passed over {', '.join(passed_over[:8])}.")
    return whole


def _open_files(files: list[Path], key: str | None, named: Path) -> StoredCheckpoint:
    """One set of weights, with the configs beside it. Errors name any file but `named`."""
    folder, due = files[0].parent, {}
    if files[0].suffix == ".json":
        due = _weight_map(files[0])
        files = [neighbour(files[0], shard) for shard in sorted(set(due.values()))]
    tensors = []
    for file in files:
        try:
            tensors += read_file(file)
        except InitlintError as error:
            raise error if file == named else InitlintError(f"{file.name}: {error}") from None
        check_limit("the number of tensors", len(tensors), limits.MAX_TENSORS)
    if lost := due.keys() - {tensor.name for tensor in tensors}:
        name = min(lost)
        raise InitlintError(
            f"the index puts `{name}` in {due[name]}, which lacks it. {FETCH_AGAIN}"
        )
    whole = model_part(tensors, key)
    whole.is_adapter = "adapter" in files[0].name and (folder / "adapter_config.json").is_file()
    if (folder / "config.json").is_file():
        try:
            whole.config = read_json(folder / "config.json")
        except InitlintError:
            whole.remarks.append("config.json is not a JSON object, and was not used.")
    quantised.resolve(whole)
    return whole


def _weight_map(index: Path) -> dict[str, str]:
    shards = read_json(index).get("weight_map")
    if not isinstance(shards, dict) or not all(isinstance(file, str) for file in shards.values()):
        raise InitlintError(f"{index.name} has no weight_map. Name the weights or their folder.")
    return shards
