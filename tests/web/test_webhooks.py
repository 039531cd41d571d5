import base64
import hashlib
import hmac
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from harness import REPOSITORY
from mock_server import chat

SECRET, KEY = "made-up-secret", bytes(range(32))
QUESTION = "<i>{{ 6 * 7 }}</i> 的答案?"
HOOKED = """
    inputs: {text: {type: string}}
    secrets: [HOOK]
    webhook: {secret: HOOK, session: "{{ body.id }}", inputs: {text: "{{ body.text }}"}}
    steps: [{id: a, run: "echo {{ inputs.text }} >> log"}]
"""


@pytest.fixture
def bots(project, server, serve):
    shutil.copytree(REPOSITORY / "workflows", project.root / "workflows")
    names = ("DINGTALK_APP_SECRET", "DINGTALK_SECRET", "WECOM_TOKEN")
    project.env |= dict.fromkeys(names, SECRET) | {"WECOM_AES_KEY": base64.b64encode(KEY).decode()[:-1]}
    project.env |= dict.fromkeys(("DINGTALK_URL", "WECOM_URL"), f"{server.url}/robot")
    server.script(chat("四十二"), {"errcode": 0})
    api = serve()
    api.hook = lambda name, **request: api.post(f"/hooks/{name}", auth=_without_token, **request)
    return api


def _without_token(request):
    del request.headers["authorization"]
    return request


def test_a_signed_delivery_runs_once_however_often_it_comes(project, serve):
    project.write("workflows/hook.yaml", HOOKED)
    project.write("workflows/unset.yaml", HOOKED.replace("HOOK", "UNSET"))
    project.env["HOOK"] = SECRET
    api = serve()

    def send(body, secret=SECRET, name="hook"):
        content = json.dumps(body).encode()
        headers = {"x-signature": "sha256=" + hmac.digest(secret.encode(), content, "sha256").hex()}
        return api.post(f"/hooks/{name}", content=content, headers=headers, auth=_without_token)

    body = {"id": 17, "text": "hi"}
    refused = [
        send(body, "wrong"),
        api.post("/hooks/hook", json=body),
        send(body, "", "unset"),
        send({"id": 1}),
    ]
    assert [each.status_code for each in refused] == [401, 401, 404, 400]
    with ThreadPoolExecutor(4) as pool:
        assert sorted(each.json()["created"] for each in pool.map(send, [body] * 4)) == [False] * 3 + [True]
    api.settled("hook-17")
    assert send(body).json() == {"session": "hook-17", "status": "succeeded", "created": False}
    assert project.lines() == ["hi"]


def test_a_webhook_without_a_secret_is_a_fault(project):
    project.flow(HOOKED.replace("secret: HOOK, ", "").replace('{text: "', '{txet: "'))
    project.cli("validate", "w.yaml", code=2)
    assert "needs a `secret`" in project.stderr and 'unknown input "txet"' in project.stderr


def _tell_dingtalk_bot(bots, seconds_ago=0, **changes):
    stamp = str(int(time.time() - seconds_ago) * 1000)
    sign = base64.b64encode(hmac.digest(SECRET.encode(), f"{stamp}\n{SECRET}".encode(), "sha256"))
    message = {"msgId": "msg/0+A==", "conversationType": "2", "senderNick": "<b>甲</b>"}
    message |= changes or {"text": {"content": f" {QUESTION}"}}
    return bots.hook("dingtalk-bot", json=message, headers={"timestamp": stamp, "sign": sign})


def test_the_dingtalk_bot_answers_in_its_group(bots, server):
    assert _tell_dingtalk_bot(bots, 3700).status_code == 401
    assert bots.settled(_tell_dingtalk_bot(bots).json()["session"])["status"] == "succeeded"
    assert not _tell_dingtalk_bot(bots, 5).json()["created"]
    asked, reply = server.requests
    assert (asked.prompt, reply.json["text"]["content"]) == (QUESTION, "<b>甲</b>: 四十二")


def _for_wecom(text):
    plain = b"r" * 16 + len(text.encode()).to_bytes(4, "big") + text.encode()
    plain += bytes([padding := 32 - len(plain) % 32]) * padding
    sealed = base64.b64encode(
        Cipher(algorithms.AES(KEY), modes.CBC(KEY[:16])).encryptor().update(plain)
    ).decode()
    query = {"timestamp": str(int(time.time())), "nonce": "123"}
    signature = hashlib.sha1("".join(sorted([SECRET, *query.values(), sealed])).encode()).hexdigest()
    return sealed, query | {"msg_signature": signature}


def test_the_wecom_bot_passes_the_check_of_its_address_and_answers(bots, server):
    echo, other = _for_wecom("echo")
    assert bots.get("/hooks/wecom-bot", params=other | {"echostr": echo}).text == "echo"
    message = {"msgid": "m1", "chattype": "group", "from": {"userid": "u1"}, "text": {"content": "答案?"}}
    sealed, query = _for_wecom(json.dumps(message))
    answers = [
        bots.hook("wecom-bot", json={"encrypt": sealed}, params=each) for each in (other, query, query)
    ]
    assert [answer.status_code for answer in answers] == [401, 200, 200]
    assert bots.settled("wecom-bot-m1")["status"] == "succeeded"
    assert [request.json.get("text") for request in server.requests] == [None, {"content": "u1: 四十二"}]


@pytest.mark.parametrize(
    "message",
    [
        {"conversationType": "1", "chattype": "single", "text": {"content": "我的工资是多少?"}},
        {"msgtype": "image"},
        {"text": {"content": " "}},
    ],
    ids=["private", "picture", "no question"],
)
def test_the_bots_answer_only_a_question_asked_in_a_group(bots, server, message):
    session = _tell_dingtalk_bot(bots, **message).json()["session"]
    common = {"msgid": "m1", "chattype": "group", "from": {"userid": "u1"}}
    sealed, query = _for_wecom(json.dumps(common | message))
    assert bots.hook("wecom-bot", json={"encrypt": sealed}, params=query).status_code == 200
    assert [bots.settled(each)["status"] for each in (session, "wecom-bot-m1")] == ["succeeded"] * 2
    assert server.requests == []
