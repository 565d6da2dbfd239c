"""What is around a format's content: an encoding, or an archive."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from dyeline_lab.carriers.limits import MAX_MARKUP, MAX_UNPACKED, Refused, at_most, encrypted

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def decoded(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refused(f"is not UTF-8 at byte {error.start}. Save it as UTF-8.") from error
    if "\0" in text:
        raise Refused("holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    return text


def unpacked(data: bytes) -> bytes:
    """An Office file without compression, so that no library can be made to inflate it."""
    if data.startswith(_COMPOUND_FILE):
        raise Refused(
            "is encrypted, or in Office's old format. Save a copy in the current format, "
            "without a password."
        )
    with ZipFile(BytesIO(data)) as archive, ZipFile(stored := BytesIO(), "w") as copy:
        members = archive.infolist()
        at_most(sum(one.file_size for one in members), MAX_UNPACKED, "bytes when unpacked")
        markup = sum(one.file_size for one in members if one.filename.endswith(".xml"))
        at_most(markup, MAX_MARKUP, "bytes of XML")
        for member in members:
            if member.flag_bits & 1:
                raise encrypted()
            if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise BadZipFile("Office does not use this compression")
            with archive.open(member) as content:
                # With no size given, zipfile inflates all there is before it looks at the header.
                copy.writestr(member.filename, content.read(member.file_size))
    return stored.getvalue()
