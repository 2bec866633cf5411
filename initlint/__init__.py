"""Catch broken weight initialisation in source, checkpoints and running models."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from initlint.audit import audit_checkpoint as audit_checkpoint
    from initlint.findings import InitlintError as InitlintError
    from initlint.lint import lint_paths as lint_paths
    from initlint.probe import assert_initialized as assert_initialized
    from initlint.probe import probe_model as probe_model
    from initlint.theory.schemes import kaiming_normal_std as kaiming_normal_std
    from initlint.theory.schemes import kaiming_uniform_bound as kaiming_uniform_bound
    from initlint.theory.schemes import xavier_normal_std as xavier_normal_std
    from initlint.theory.schemes import xavier_uniform_bound as xavier_uniform_bound

# Imported on first use, so that a hook pays only for the command it runs.
_HOMES = {
    "InitlintError": "findings",
    "assert_initialized": "probe",
    "audit_checkpoint": "audit",
    "kaiming_normal_std": "theory.schemes",
    "kaiming_uniform_bound": "theory.schemes",
    "lint_paths": "lint",
    "probe_model": "probe",
    "xavier_normal_std": "theory.schemes",
    "xavier_uniform_bound": "theory.schemes",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'initlint' has no attribute {name!r}")
    return getattr(import_module(f"initlint.{_HOMES[name]}"), name)
