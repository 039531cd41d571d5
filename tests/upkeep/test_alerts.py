import base64
import email.policy
import hmac
import shutil
import socketserver
import threading
from urllib.parse import parse_qs, urlsplit

import pytest
from harness import REPOSITORY

SECRET = "SECmade-up-0123456789"
LONG = '<!channel> <at user_id="all"> ' + '失败"' * 9000
SERVICES = {
    "dingtalk": ({"errcode": 310000, "errmsg": "sign not match"}, {"errcode": 0, "errmsg": "ok"}),
    "wecom": ({"errcode": 93000, "errmsg": "invalid webhook url"}, {"errcode": 0, "errmsg": "ok"}),
    "feishu": ({"code": 19024, "msg": "Key Words Not Found"}, {"code": 0, "msg": "success"}),
    "slack": ((404, {}, b"no_service"), b"ok"),
}


def failing_job(project, service, **inputs):
    shutil.copytree(REPOSITORY / "workflows/alerts", project.root / "workflows/alerts")
    alert = {"id": "alert", "workflow": f"workflows/alerts/{service}.yaml", "with": inputs}
    project.flow({"steps": [{"id": "work", "run": "exit 1"}], "hooks": {"on_failure": [alert]}})


@pytest.mark.parametrize("service", SERVICES)
def test_a_refused_alert_is_sent_again_and_then_never(project, server, service):
    project.env |= {f"{service.upper()}_URL": f"{server.url}/hook?token=t0ken", "DINGTALK_SECRET": SECRET}
    server.script(*SERVICES[service])
    failing_job(project, service, text=LONG)
    for sent in (1, 2, 2):
        project.run(code=1)
        assert len(server.requests) == sent, project.stderr
    request = server.requests[1]
    body = request.json
    assert len(request.body) < 20_000
    if service == "slack":
        text = body["text"]
        assert len(text) == 4000 and "<" not in text and body["mrkdwn"] is False
    elif service == "feishu":
        text = body["content"]["text"]
        assert body["msg_type"] == "text" and "<at" not in text
    else:
        text = body["text"]["content"]
        assert body["msgtype"] == "text" and LONG.startswith(text[:-1])
        assert service == "dingtalk" or 2040 < len(text.encode()) <= 2048
    assert text.endswith("…")
    if service == "dingtalk":
        first, query = (parse_qs(urlsplit(each.path).query) for each in server.requests)
        signed = hmac.digest(SECRET.encode(), f"{query['timestamp'][0]}\n{SECRET}".encode(), "sha256")
        assert query["sign"] == [base64.b64encode(signed).decode()] and query["token"] == ["t0ken"]
        assert query["timestamp"] > first["timestamp"]
        assert query["timestamp"][0].encode() not in project.stored()


def test_a_refused_mail_is_sent_again_and_then_never(project):
    mails, answers = [], [b"451 later\r\n", b"250 ok\r\n"]

    class Relay(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 mock\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    mails.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                    self.wfile.write(answers.pop(0))
                else:
                    self.wfile.write(b"250 ok\r\n")

    failing_job(
        project, "email", text="失败", sender="a@example.com", to="b@example.com", subject="x\nBcc: y"
    )
    with socketserver.TCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        project.env["SMTP_URL"] = f"smtp://127.0.0.1:{relay.server_address[1]}"
        for sent in (1, 2, 2):
            project.run(code=1)
            assert len(mails) == sent, project.stderr
        relay.shutdown()
    mail = email.message_from_bytes(mails[1], policy=email.policy.default)
    assert (mail["To"], mail["Subject"], mail.get_content().strip()) == ("b@example.com", "x Bcc: y", "失败")
