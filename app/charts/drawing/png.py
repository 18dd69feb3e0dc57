"""A drawing as a bitmap. It is a picture of the PDF, so the two cannot differ."""

import io
from threading import Lock

import pypdfium2

from .pdf import as_pdf
from .shapes import Drawing

DPI = 300
_pdfium = Lock()  # it may not be called from two threads at once


def as_png(drawing: Drawing) -> bytes:
    """The whole file."""
    file, pdf = io.BytesIO(), as_pdf(drawing)
    with _pdfium, pypdfium2.PdfDocument(pdf) as document:
        bitmap = document[0].render(DPI / 72 - 1e-6)  # pyright: ignore[reportArgumentType]
        bitmap.to_pil().save(file, "PNG", dpi=(DPI, DPI), compress_level=2)
        bitmap.close()
    return file.getvalue()
