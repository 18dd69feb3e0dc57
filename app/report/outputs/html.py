"""A document as one HTML file that needs no other, and no network."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from ...charts import LIGHT
from ..document import Document

_IN_ADDRESS = (("%", "%25"), ("#", "%23"), ("&", "%26"), ('"', "'"))


def write_page(document: Document, path: Path) -> None:
    """The cells' figures are left as text until they come into view, so hundreds cost a browser little."""
    template, style, script = (
        files("isoresponse.assets").joinpath("report", name).read_text("utf-8")
        for name in ("report.html", "report.css", "report.js")
    )
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"address": _address, "link": _link, "kind": lambda block: type(block).__name__}
    stream = environment.from_string(template).stream(
        document=document,
        theme=LIGHT,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(stream)


def _address(text: str) -> Markup:
    """An SVG as a data URL."""
    for old, new in _IN_ADDRESS:
        text = text.replace(old, new)
    return Markup(f"data:image/svg+xml;charset=utf-8,{text}")


def _link(target: str) -> str:
    return quote(target) if "/" in target else f"#{target}"
