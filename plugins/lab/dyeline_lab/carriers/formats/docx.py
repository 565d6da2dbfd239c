"""Word: a paragraph of hidden text ends the body. The text is each paragraph's, in tables too."""

from io import BytesIO

from docx import Document
from docx.oxml.ns import qn

from dyeline_lab.carriers.containers import unpacked
from dyeline_lab.carriers.escapes import legible
from dyeline_lab.carriers.templates import TEMPLATES, Carrier


def sample() -> bytes:
    document = Document()
    for paragraph in TEMPLATES["document"].carry("Costs were level.").strip().split("\n\n"):
        document.add_paragraph(paragraph)
    document.save(file := BytesIO())
    return file.getvalue()


def carrier(data: bytes) -> Carrier:
    stored = unpacked(data)

    def carry(payload: str) -> str:
        document = Document(BytesIO(stored))
        document.add_paragraph().add_run(legible(payload)).font.hidden = True
        return "\n".join(paragraph.text for paragraph in document.element.body.iter(qn("w:p")))

    return carry
