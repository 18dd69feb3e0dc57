"""The manual, read from the pages that are installed with the program."""

import re
from pathlib import Path

from PyQt6.QtCore import Qt, QUrl
from PyQt6.QtGui import QDesktopServices, QImage, QTextCursor, QTextDocument, QTextFrameFormat, QTextTable
from PyQt6.QtWidgets import QDialog, QListWidget, QListWidgetItem, QTextBrowser, QVBoxLayout, QWidget

from .... import assets
from ...ui import Text, column, split, tell
from ...ui.theme import qt_colour

FOLDER = Path(assets.__file__).resolve().parents[1] / "docs"
_PICTURE_WIDTH = 700


class Manual(QDialog):
    """The list of pages beside one of them. Typing keeps the pages that have those words, and finds them."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("isoresponse manual")
        self._path = FOLDER / "index.md"
        self._rows = [self._path, *_contents(self._path)]
        self._texts = [row.read_text("utf-8") if isinstance(row, Path) else "" for row in self._rows]
        self.search, self.pages, self.page = Text(hint="Search the manual"), QListWidget(), QTextBrowser()
        for row, text in zip(self._rows, self._texts, strict=True):
            item = QListWidgetItem(text.partition("\n")[0].lstrip("# ").replace("`", ""), self.pages)
            if isinstance(row, str):
                item.setText(row.upper())
                item.setFlags(Qt.ItemFlag.NoItemFlags)
        self.pages.currentRowChanged.connect(lambda row: self._show(Path(self._rows[row])))
        self.pages.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.page.setOpenLinks(False)
        self.page.anchorClicked.connect(self.follow)
        self.search.changed.connect(self._filter)
        self.search.returnPressed.connect(self._find)
        QVBoxLayout(self).addWidget(split(column(self.search, self.pages), self.page, shares=(1, 3)))
        self.resize(1040, 680)

    def open_page(self, name: str) -> None:
        """Show a page, such as "glossary" or "guides/window#panels"."""
        page, _, heading = name.partition("#")
        self._show(FOLDER / f"{page}.md", heading)
        self.show()
        self.raise_()

    def follow(self, link: QUrl) -> None:
        """Go to another page or heading. A link to the web opens in the browser."""
        if not link.isRelative():
            QDesktopServices.openUrl(link)
        else:
            self._show((self._path.parent / link.path()).resolve() if link.path() else self._path, link.fragment())

    def _show(self, path: Path, heading: str = "") -> None:
        if path.suffix != ".md" or not path.is_file():
            tell(f"{path.name} is not part of the installed manual. It comes with the source.", "warning")
            return
        self._path, document = path, QTextDocument(self.page)
        document.setDocumentMargin(14)
        document.setMarkdown(path.read_text("utf-8"))
        headings = _dress(document, path.parent, self.devicePixelRatioF())
        self.page.setDocument(document)
        self.pages.blockSignals(True)
        self.pages.setCurrentRow(self._rows.index(path) if path in self._rows else -1)
        self.pages.blockSignals(False)
        if heading in headings:
            self.page.moveCursor(QTextCursor.MoveOperation.End)  # so that the heading comes to stand at the top
            self.page.setTextCursor(headings[heading])
        elif self.search.get():
            self._find()

    def _filter(self) -> None:
        words = self.search.get().casefold()
        for row, text in enumerate(self._texts):
            self.pages.setRowHidden(row, words not in " ".join(text.casefold().split()))

    def _find(self) -> None:
        if not self.page.find(self.search.get()):
            self.page.moveCursor(QTextCursor.MoveOperation.Start)
            self.page.find(self.search.get())


def _contents(index: Path) -> list[Path | str]:
    """The pages that the index lists, in its order, each section's after its title."""
    found = re.findall(r"^## (.+)|^\| \[.+?\]\((.+?\.md)\)", index.read_text("utf-8"), re.MULTILINE)
    return [section or FOLDER / page for section, page in found]


def _dress(document: QTextDocument, folder: Path, pixel_ratio: float) -> dict[str, QTextCursor]:
    """Give headings and tables room, and fit the pictures to the page. Returns each heading by the name in links."""
    headings, block = {}, document.begin()
    while block.isValid():
        cursor, form = QTextCursor(block), block.blockFormat()
        if form.headingLevel():
            headings[re.sub(r"[^\w\- ]", "", block.text().lower()).replace(" ", "-")] = cursor
            form.setTopMargin(16)
            form.setBottomMargin(6)
            cursor.setBlockFormat(form)
        for run in block.textFormats():
            if run.format.isImageFormat():
                picture, chosen = run.format.toImageFormat(), QTextCursor(block)
                picture.setWidth(_PICTURE_WIDTH)
                file = QUrl.fromLocalFile(str((folder / picture.name()).resolve()))
                smooth = QImage(file.toLocalFile()).scaledToWidth(
                    round(_PICTURE_WIDTH * pixel_ratio), Qt.TransformationMode.SmoothTransformation
                )
                picture.setName(file.toString())
                document.addResource(QTextDocument.ResourceType.ImageResource, file, smooth)
                chosen.setPosition(block.position() + run.start)
                chosen.setPosition(block.position() + run.start + run.length, QTextCursor.MoveMode.KeepAnchor)
                chosen.setCharFormat(picture)
        block = block.next()
    root = document.rootFrame()
    for table in root.childFrames() if root else ():
        if isinstance(table, QTextTable):
            style = table.format()
            style.setCellPadding(5)
            style.setBorderCollapse(True)
            style.setBorder(1)
            style.setBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
            style.setBorderBrush(qt_colour("faint"))
            table.setFormat(style)
    return headings
