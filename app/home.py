"""Where this user's own files are kept."""

import os
from pathlib import Path


def home() -> Path:
    """The folder for preferences and for word of running loops. `ISORESPONSE_HOME` overrides it."""
    return Path(os.environ.get("ISORESPONSE_HOME") or Path.home() / ".isoresponse")
