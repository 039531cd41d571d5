"""What the alert workflows cannot say in YAML."""

import base64
import hmac
import html
import json
import os
import smtplib
import ssl
import time
from bisect import bisect_right
from collections.abc import Callable
from contextlib import closing
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from urllib.parse import SplitResult, unquote, urlencode, urlsplit


def _cut(text: str, limit: int, size: Callable[[str], int]) -> str:
    """The longest start that fits, never ending inside a character."""
    text = text if text.strip() else "(no text)"
    if size(text) <= limit:
        return text
    return text[: bisect_right(range(1, limit), limit, key=lambda end: size(text[:end] + "…"))] + "…"


def _json_size(text: str) -> int:
    return len(json.dumps(text, ensure_ascii=False).encode())


def for_dingtalk(text: str) -> str:
    return _cut(text, 19_000, _json_size)


def for_wecom(text: str) -> str:
    return _cut(text, 2048, lambda part: len(part.encode()))


def for_feishu(text: str) -> str:
    # A zero-width space keeps `<at user_id="all">` from calling everyone.
    return _cut(text.replace("<at", "<\u200bat"), 19_000, _json_size)


def for_slack(text: str) -> str:
    return html.escape(_cut(text, 4000, lambda part: len(html.escape(part, quote=False))), quote=False)


def signed_dingtalk_url() -> str:
    url, secret = os.environ["DINGTALK_URL"], os.environ["DINGTALK_SECRET"]
    timestamp = time.time_ns() // 1_000_000
    sign = base64.b64encode(hmac.digest(secret.encode(), f"{timestamp}\n{secret}".encode(), "sha256"))
    return url + ("&" if "?" in url else "?") + urlencode({"timestamp": timestamp, "sign": sign})


def send_mail(sender: str, to: str, subject: str, text: str) -> dict[str, object]:
    """Returns `error` where the mail surely did not go, and raises where it may have."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, to, " ".join(subject.split())[:200]
    message["Date"], message["Message-ID"] = formatdate(localtime=True), make_msgid(domain="reach-flow")
    message.set_content(_cut(text, 1_000_000, len), cte="quoted-printable")
    try:
        server = _connect(urlsplit(os.environ["SMTP_URL"]))
    except (OSError, ValueError) as error:
        return {"error": str(error), "refused": []}
    with closing(server):
        try:
            return {"error": None, "refused": list(server.send_message(message))}
        except (smtplib.SMTPResponseException, smtplib.SMTPRecipientsRefused) as error:
            return {"error": str(error), "refused": []}


def _connect(url: SplitResult) -> smtplib.SMTP:
    if url.scheme not in ("smtp", "smtps") or not url.hostname:
        raise ValueError("SMTP_URL must look like smtps://USER:PASSWORD@HOST or smtp://HOST:PORT")
    context = ssl.create_default_context()
    server: smtplib.SMTP
    if url.scheme == "smtps":
        server = smtplib.SMTP_SSL(url.hostname, url.port or 465, timeout=60, context=context)
    else:
        server = smtplib.SMTP(url.hostname, url.port or (587 if url.username else 25), timeout=60)
        if url.username:
            server.starttls(context=context)
    if url.username:
        server.login(unquote(url.username), unquote(url.password or ""))
    return server
