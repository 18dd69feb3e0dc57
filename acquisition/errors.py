"""The error that bad input raises, and checks that raise it."""

import importlib
from collections.abc import Collection
from types import ModuleType


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix, and is shown as it is."""


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a `value` that is not among `choices`, naming the first few that would work."""
    if value not in choices:
        raise InputError(f"Unknown {what} {value!r}. Use one of: {some(choices)}.")


def some(names: Collection[object], most: int = 12) -> str:
    """List names for a message, cut short if there are many."""
    shown = ", ".join(str(name) for name, _ in zip(names, range(most), strict=False)) or "(none)"
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def denied(path: object) -> InputError:
    """The error for a `PermissionError` in reading, which on Windows mostly means that a program holds the file."""
    return InputError(f"{path} cannot be opened. Close the program that holds it, or get permission.")


def optional_import(module: str, extra: str, feature: str) -> ModuleType:
    """Import a package that comes with an extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'{feature} needs the {module} package. Run pip install {module}, or in a clone: pip install ".[{extra}]"'
        ) from error
