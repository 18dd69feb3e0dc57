"""Users' text as the names of files."""

import re
from collections.abc import Iterable

_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_MOST_BYTES = 100


def file_name(text: str) -> str:
    """Text as the name of a file on any system."""
    name = "".join(letter if letter.isalnum() or letter in "._- " else "_" for letter in text)
    name = name.encode()[-_MOST_BYTES:].decode(errors="ignore").strip(". ") or "_"
    return f"_{name}" if _DEVICE.fullmatch(name) else name


def distinct_file_names(texts: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """A `file_name` for each text. They differ from each other and from those `taken`, even if case is ignored."""
    names, used, tried = [], {name.casefold() for name in taken}, dict[str, int]()
    for text in texts:
        name = stem = file_name(text)
        while name.casefold() in used:
            tried[stem.casefold()] = number = tried.get(stem.casefold(), 1) + 1
            name = f"{stem}-{number}"
        used.add(name.casefold())
        names.append(name)
    return names
