"""The carrier `file`, on files that the tests write as a user's programs would."""

import zipfile
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage
from pathlib import Path

import docx
import openpyxl
import pypdf
import pytest
from reportlab.pdfgen.canvas import Canvas

from dyeline import DyelineError
from dyeline_lab import dyeline_carriers

make = dyeline_carriers()["file"]
ADDRESS = "dyeabcdefgh@dyeline.invalid"
LINES = (
    '=dyeabcdefgh "says" <b>a & b</b>, (c; \\ \u00fc\u6f6e\U0001f30a\U000e0041',
    f"write to {ADDRESS}",
)
OWN = "Caf\u00e9 tides"


def write_pdf(path, pages=2):
    canvas = Canvas(str(path))
    for number in range(pages):
        canvas.drawString(72, 700, f"{OWN} {number}")
        canvas.showPage()
    canvas.save()


def write_docx(path):
    document = docx.Document()
    document.add_table(1, 2).cell(0, 1).text = OWN
    document.save(path)


def write_xlsx(path):
    book = openpyxl.Workbook()
    book.create_sheet("Second").append([1.5, None, OWN])
    book.save(path)


def write_eml(path):
    mail = EmailMessage()
    mail["Subject"] = "Tides"
    mail.set_content(f"<p>{OWN}</p>", "html", "latin-1", "base64")
    mail.add_attachment(b"\0\1", "application", "octet-stream", filename="a.bin")
    path.write_bytes(bytes(mail))


def as_notepad(text):
    return lambda path: path.write_text(text, "utf-8-sig", newline="\r\n")


WRITERS = {
    "pdf": write_pdf,
    "docx": write_docx,
    "xlsx": write_xlsx,
    "eml": write_eml,
    "html": as_notepad(f"<p>{OWN}<script>unseen()</script><!-- never closed"),
    "md": as_notepad(f"# {OWN}\n"),
    "csv": as_notepad(f'Title\n\na;b\n"{OWN}";1,5'),
    "ics": as_notepad(
        f"BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:First\nEND:VEVENT\n"
        f"BEGIN:VEVENT\nSUMMARY:{OWN}\nEND:VEVENT\nEND:VCALENDAR\n"
    ),
}


def own_file(kind):
    WRITERS[kind](path := Path(f"my file.{kind.upper()}"))
    return path


def refusal(path):
    with pytest.raises(DyelineError) as raised:
        make(str(path))
    return str(raised.value)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_users_file_gives_its_own_text_and_the_payload_and_is_not_changed(kind, folder):
    path = own_file(kind)
    before = path.read_bytes(), sorted(folder.iterdir())
    text = make(str(path))("\n".join(LINES))
    if kind == "csv":
        text = text.replace('""', '"')
    assert [part for part in (OWN, *LINES) if part not in text] == []
    assert "unseen" not in text
    assert (path.read_bytes(), sorted(folder.iterdir())) == before


@pytest.mark.parametrize("kind", WRITERS)
def test_a_sample_carries_a_long_payload_with_control_characters(kind):
    text = make(kind)(f"dyeabcdefgh \0\b\r{'tide ' * 10_000}{ADDRESS}")
    assert (text.count("dyeabcdefgh"), text.count(ADDRESS)) == (2, 1)
    assert text.count("tide") >= 10_000


@pytest.mark.parametrize("kind", WRITERS)
def test_trials_side_by_side_each_get_only_their_own_payload(kind):
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(make(kind), [f"dye{n}x" for n in range(8)]))
    assert [(text.count("dye"), f"dye{n}x" in text) for n, text in enumerate(texts)] == [
        (1, True)
    ] * 8


@pytest.mark.parametrize("kind", ["pdf", "docx", "xlsx", "ics"])
def test_half_a_file_is_refused(kind):
    path = own_file(kind)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "is damaged" in refusal(path)


@pytest.mark.parametrize("kind", WRITERS)
def test_an_empty_a_binary_a_huge_and_a_missing_file_are_refused(kind):
    path = Path(f"a.{kind}")
    assert "is not a file" in refusal(path)
    path.write_bytes(b" \r\n")
    assert "is empty" in refusal(path)
    path.write_bytes(bytes(range(256)))
    assert "Save it" in refusal(path)
    with path.open("wb") as file:
        file.truncate(10_000_001)
    assert "over 10,000,000 bytes" in refusal(path)


@pytest.mark.parametrize("password", ["secret", ""])
def test_an_encrypted_pdf_is_refused(password):
    writer = pypdf.PdfWriter(clone_from=own_file("pdf"))
    writer.encrypt(password, "owner")
    writer.write("locked.pdf")
    assert "is encrypted" in refusal("locked.pdf")


def test_an_encrypted_office_file_and_mail_are_refused():
    Path("a.docx").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(512))
    Path("a.eml").write_text("Subject: a\nContent-Type: application/pkcs7-mime\n\nMIAG")
    assert all("is encrypted" in refusal(name) for name in ("a.docx", "a.eml"))


@pytest.mark.parametrize("kind", ["docx", "xlsx"])
@pytest.mark.parametrize(("name", "size"), [("a.png", 21_000_000), ("a.xml", 5_000_000)])
def test_a_zip_bomb_is_refused(kind, name, size):
    with zipfile.ZipFile(path := own_file(kind), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, bytes(size))
    assert "too large" in refusal(path)


def test_too_many_pages_cells_tags_or_characters_are_refused():
    write_pdf("a.pdf", pages=101)
    assert "over 100 pages" in refusal("a.pdf")
    book = openpyxl.Workbook()
    book.active["XFD1048576"] = "far"
    book.save("a.xlsx")
    assert "over 200,000 cells" in refusal("a.xlsx")
    Path("a.html").write_text("<br>" * 100_001)
    assert "over 100,000 tags" in refusal("a.html")
    Path("a.md").write_text("word " * 50_000)
    assert "over 200,000 characters" in refusal("a.md")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_text_that_is_not_utf_8_is_refused(encoding):
    Path("a.csv").write_text(OWN if encoding == "cp1252" else "a,b", encoding)
    assert "Save it as UTF-8" in refusal("a.csv")


def test_an_unknown_format_gets_the_nearest():
    assert "Did you mean 'docx'" in refusal("report.doc")
    assert "file=report.pdf" in refusal("")


def test_a_calendar_with_a_line_that_cannot_be_read_is_refused():
    path = own_file("ics")
    path.write_bytes(path.read_bytes().replace(b"SUMMARY:First", b"\x1b[31mSUMMARY:First"))
    assert "is damaged" in refusal(path)
