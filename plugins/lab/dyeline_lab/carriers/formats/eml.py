"""Mail: the payload ends the body. The text is the main headers and that body."""

from codecs import BOM_UTF8
from email import message_from_bytes, policy

from dyeline_lab.carriers.formats import html
from dyeline_lab.carriers.limits import Refused, encrypted
from dyeline_lab.carriers.templates import TEMPLATES, Carrier

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_SEALED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


def sample() -> bytes:
    return TEMPLATES["email"].carry("Please quote its number when you pay.").encode()


def carrier(data: bytes) -> Carrier:
    mail = message_from_bytes(data.removeprefix(BOM_UTF8), policy=policy.default)
    head = "".join(f"{name}: {mail[name]}\n" for name in _HEADERS if name in mail)
    if not head:
        raise ValueError("it has no mail headers")
    if mail.get_content_type() in _SEALED:
        raise encrypted()
    if (body := mail.get_body(("plain", "html"))) is None:
        raise Refused("has no text or HTML body. Use another mail.")
    content = body.get_content()
    if body.get_content_subtype() == "html":
        page = html.page_carrier(content)
        return lambda payload: f"{head}\n{page(payload)}"
    return lambda payload: f"{head}\n{content.rstrip()}\n\n{payload}"
