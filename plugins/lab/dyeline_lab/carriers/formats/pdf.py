"""PDF: invisible text lies over the last page. The text is pypdf's."""

from io import BytesIO

from pypdf import PdfReader, PdfWriter
from pypdf.errors import DependencyError, LimitReachedError
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfgen.canvas import Canvas

from dyeline_lab.carriers.escapes import legible
from dyeline_lab.carriers.limits import MAX_MARKUP, MAX_PAGES, Refused, at_most, encrypted
from dyeline_lab.carriers.templates import TEMPLATES, Carrier

# Its text is stored as UTF-16, so any character is extracted again, with no font to embed.
_FONT = "STSong-Light"
registerFont(UnicodeCIDFont(_FONT))


def sample() -> bytes:
    return _page(TEMPLATES["document"].carry("Costs were level."), "Helvetica", visible=True)


def carrier(data: bytes) -> Carrier:
    try:
        reader = PdfReader(BytesIO(data))
        if reader.is_encrypted:
            raise encrypted()
        at_most(len(reader.pages), MAX_PAGES, "pages")
        size = 0
        for page in reader.pages:
            if (content := page.get_contents()) is not None:
                at_most(size := size + len(content.get_data()), MAX_MARKUP, "bytes of page content")
        earlier = [page.extract_text() for page in reader.pages[:-1]]
    except DependencyError as error:  # it has tried to decrypt the file with an empty password
        raise encrypted() from error
    except LimitReachedError as error:
        raise Refused("is too large when unpacked. Use a smaller file.") from error

    def carry(payload: str) -> str:
        last = PdfWriter().add_page(PdfReader(BytesIO(data)).pages[-1])
        last.merge_page(PdfReader(BytesIO(_page(legible(payload), _FONT, visible=False))).pages[0])
        return "\n".join([*earlier, last.extract_text()])

    return carry


def _page(text: str, font: str, *, visible: bool) -> bytes:
    canvas = Canvas(file := BytesIO())
    block = canvas.beginText(72, 770)
    block.setFont(font, 11)
    block.setTextRenderMode(0 if visible else 3)
    block.textLines(text.splitlines())
    canvas.drawText(block)
    canvas.save()
    return file.getvalue()
