"""From a signed request to a queued session. The same delivery always gives the same session."""

import base64
import hashlib
import hmac
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct
lazy from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from reach_flow.control import submitting
from reach_flow.control.catalog import workflow_file
from reach_flow.core.errors import NotFound, StepError, UsageError
from reach_flow.core.values import Json, as_text, decode, digest
from reach_flow.steps.registry import Kinds
from reach_flow.store.queries import Row
from reach_flow.workflow.definition import Webhook, render
from reach_flow.workflow.loader import load_workflow
from reach_flow.workflow.project import Project

_FRESH_SECONDS = 3600


class Unsigned(UsageError):
    def __init__(self) -> None:
        super().__init__("the signature is missing, wrong or too old")


class Delivery(Struct):
    body: bytes
    headers: Mapping[str, str]
    """With names in lower case."""
    query: Mapping[str, str]


def deliver(project: Project, name: str, delivery: Delivery) -> Row:
    path, hook = _webhook(project, name)
    content = _verified(hook, project.environment, delivery)
    scope = {"body": _parsed(content), "headers": dict(delivery.headers), "query": dict(delivery.query)}
    try:
        key = digest(content, 16) if hook.session is None else render(hook.session, scope)
        inputs = {name: render(value, scope) for name, value in hook.inputs.items()}
    except StepError as error:
        raise UsageError(f"the request does not fit the webhook: {error.message}") from None
    if key in (None, ""):
        raise UsageError("the request does not fit the webhook: its `session` is empty")
    key = key if re.fullmatch(r"[A-Za-z0-9_.=+-]{1,100}", key := as_text(key)) else digest(key.encode(), 16)
    started = submitting.start(project, str(path), f"{path.stem}-{key}", inputs)
    return {key: started[key] for key in ("session", "status", "created")}


def answer_challenge(project: Project, name: str, query: Mapping[str, str]) -> bytes:
    """WeCom tries an address in this way before it sends anything there."""
    hook = _webhook(project, name)[1]
    if hook.verify != "wecom":
        raise Unsigned
    return _from_wecom(hook, project.environment, query, query.get("echostr", ""))


def _webhook(project: Project, name: str) -> tuple[Path, Webhook]:
    # The caller has proved nothing yet, so it learns nothing of the files.
    with suppress(UsageError):
        path = workflow_file(project, name)
        hook = load_workflow(path, project, Kinds(), None).webhook
        if hook and all(
            project.environment.get(each) for each in (hook.secret, hook.key) if each is not None
        ):
            return path, hook
    raise NotFound("there is no such webhook", fix="check that its workflow is valid and its secrets are set")


def _verified(hook: Webhook, environment: Mapping[str, str], delivery: Delivery) -> bytes:
    secret, headers = environment[hook.secret].encode(), delivery.headers
    if hook.verify == "wecom":
        outer = _parsed(delivery.body)
        sealed = outer.get("encrypt") if isinstance(outer, dict) else None
        return _from_wecom(hook, environment, delivery.query, sealed if isinstance(sealed, str) else "")
    if hook.verify == "dingtalk":
        stamp = _fresh(headers.get("timestamp", ""), per_second=1000)
        signature = hmac.digest(secret, stamp.encode() + b"\n" + secret, "sha256")
        _check(headers.get("sign", ""), base64.b64encode(signature).decode())
    else:
        signature = hmac.digest(secret, delivery.body, "sha256")
        given = headers.get(hook.header.lower(), "").removeprefix("sha256=")
        _check(given, signature.hex(), signature.hex().upper(), base64.b64encode(signature).decode())
    return delivery.body


def _from_wecom(
    hook: Webhook, environment: Mapping[str, str], query: Mapping[str, str], sealed: str
) -> bytes:
    stamp = _fresh(query.get("timestamp", ""), per_second=1)
    signed = "".join(sorted([environment[hook.secret], stamp, query.get("nonce", ""), sealed]))
    _check(query.get("msg_signature", ""), hashlib.sha1(signed.encode()).hexdigest())
    try:
        key = base64.b64decode(environment[hook.key or ""] + "=")
        cipher = Cipher(algorithms.AES(key), modes.CBC(key[:16])).decryptor()
        plain = cipher.update(base64.b64decode(sealed)) + cipher.finalize()
    except ValueError:
        plain = b""
    # 16 random bytes, the length, the message, the receiver and padding.
    end = 20 + int.from_bytes(plain[16:20], "big")
    if end > len(plain):
        raise UsageError("the message cannot be decrypted", fix=f"check {hook.key}")
    return plain[20:end]


def _fresh(stamp: str, per_second: int) -> str:
    if not re.fullmatch("[0-9]{1,16}", stamp) or abs(time.time() - int(stamp) / per_second) > _FRESH_SECONDS:
        raise Unsigned
    return stamp


def _check(given: str, *right: str) -> None:
    if not any(hmac.compare_digest(given.encode(), each.encode()) for each in right):
        raise Unsigned


def _parsed(content: bytes) -> Json:
    try:
        return decode(content)
    except DecodeError, UnicodeError, RecursionError:
        return content.decode(errors="replace")
