"""`hf://org/model[@revision][/path]`: one copy of the weights, fetched into the Hub's cache."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath

from initlint.checkpoints import folders
from initlint.checkpoints.sidecars import read_json
from initlint.findings import InitlintError, require_extra

SCHEME = "hf://"
ADDRESS = re.compile(
    r"(?P<repo>[^/@]+(?:/[^/@]+)?)(?:@(?P<revision>refs/\w+/[^/]+|[^/]+))?(?:/(?P<path>.*))?"
)
CONFIGS = ("config.json", "adapter_config.json", folders.PIPELINE_INDEX)
ONNX_DATA = ("_data", ".data")


def fetch(address: str) -> tuple[Path, list[str] | None]:
    """The local file or folder, and for a folder the repository's own list of its files."""
    require_extra("huggingface_hub", "hub", "auditing hf:// addresses")
    import huggingface_hub as hub

    parts = ADDRESS.fullmatch(address.removeprefix(SCHEME))
    if parts is None:
        raise InitlintError("the address should read hf://org/model or hf://org/model@revision.")
    repo, inside = parts["repo"], PurePosixPath(parts["path"] or "")
    try:
        info = hub.model_info(repo, revision=parts["revision"])
        listed = [PurePosixPath(file.rfilename) for file in info.siblings or ()]

        def download(file: PurePosixPath) -> Path:
            return Path(hub.hf_hub_download(repo, str(file), revision=info.sha))

        def download_with_companions(file: PurePosixPath) -> Path:
            local = download(file)
            names = [*CONFIGS, *(file.name + ending for ending in ONNX_DATA)]
            if folders.INDEX.search(file.name):
                names += read_json(local).get("weight_map", {}).values()
            for companion in {file.parent / name for name in names}.intersection(listed):
                download(companion)
            return local

        if inside in listed:
            return download_with_companions(inside), None
        files = [str(file.relative_to(inside)) for file in listed if file.is_relative_to(inside)]
        wanted = [file for copy in folders.choose(files)[0] for file in copy.files]
        local = [download_with_companions(inside / file) for file in wanted]
    except InitlintError:
        raise
    except Exception as error:
        # The client raises its own errors, and those of whichever HTTP library it is built on.
        cause = str(error).strip().partition("\n")[0]
        raise InitlintError(
            f"the Hub did not supply it: {cause} Check the name, the revision, the network and, "
            "for a gated model, `hf auth login`."
        ) from error
    return local[0].parents[wanted[0].count("/")], files
