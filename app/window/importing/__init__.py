"""The dialog in which the user says how a file's events become trials."""

from .dialog import ImportDialog

__all__ = ["ImportDialog"]
