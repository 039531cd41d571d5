import gzip
from urllib.parse import parse_qsl, unquote

import pytest
from mock_server import DROP, Server, _Handler


def fetch(project, http, code=0, value="", **keys):
    project.flow({"inputs": {"v": value}, "steps": [{"id": "get", "http": http, **keys}]})
    return project.run(code=code)["output"]


def test_a_reply_has_a_body_a_status_and_headers(project, server):
    server.script((201, {"X-Next": "2"}, {"a": "中"}))
    seen = "{{ [steps.a.output, steps.a.status_code, steps.a.headers['x-next']] }}"
    project.flow({"steps": [{"id": "a", "http": "{{ env.URL }}"}, {"id": "b", "set": seen}]})
    assert project.run()["output"] == [{"a": "中"}, 201, "2"]


def test_values_stay_data_in_the_path_the_query_and_params(project, server):
    value = "a/../b?c=d&e#f %2F+中"
    params = {"p": "{{ inputs.v }}", "n": 1, "t": True, "many": [1, "b"], "none": None}
    fetch(project, {"url": "{{ env.URL }}/x/{{ inputs.v }}?q={{ inputs.v }}", "params": params}, value=value)
    path, query = server.requests[0].path.split("?")
    assert [unquote(part) for part in path.split("/")] == ["", "x", value]
    assert parse_qsl(query) == [
        ("q", value),
        ("p", value),
        ("n", "1"),
        ("t", "true"),
        ("many", "1"),
        ("many", "b"),
    ]


@pytest.mark.parametrize(
    ("http", "value"),
    [
        ("{{ env.URL }}/a/{{ inputs.v }}/b", ".."),
        ("{{ env.URL }}/a/{{ inputs.v }}./b", "."),
        ("{{ env.URL }}/a/{{ inputs.v }}.{{ inputs.v }}./b", ""),
        ("{{ env.URL }}{{ inputs.v }}", "/other"),
        ({"url": "{{ env.URL }}", "json": 1, "headers": {"X-A": "{{ inputs.v }}"}}, "a\r\nX-B: b"),
    ],
)
def test_a_value_that_would_not_stay_data_fails_before_sending(project, server, http, value):
    fetch(project, http, code=1, value=value)
    assert not server.requests


@pytest.mark.parametrize(
    ("setting", "kind", "body"),
    [
        ({"json": {"b": "中", "a": None}}, "application/json", '{"b":"中","a":null}'),
        ({"form": {"a": "x&y", "n": 2}}, "application/x-www-form-urlencoded", "a=x%26y&n=2"),
        ({"body": "<中/>", "headers": {"Content-Type": "text/xml"}}, "text/xml", "<中/>"),
    ],
)
def test_each_kind_of_body_is_sent_with_its_type(project, server, setting, kind, body):
    fetch(project, {"url": "{{ env.URL }}", "method": "put"} | setting)
    [sent] = server.requests
    assert (sent.method, sent.headers["Content-Type"], sent.body.decode()) == ("PUT", kind, body)


def test_an_upload_survives_a_redirect_and_follows_its_file(project, server):
    server.script((307, {"Location": "/b"}, b""), {})
    for content in (b"\xff\x00one", b"\xff\x00two"):
        project.write("表.bin", content)
        fetch(
            project, {"url": "{{ env.URL }}", "method": "PUT", "files": {"f": "表.bin"}, "form": {"n": "v"}}
        )
        sent = server.requests[-1]
        assert content in sent.body and 'filename="表.bin"'.encode() in sent.body and b'name="n"' in sent.body
        assert sent.headers["Content-Type"].startswith("multipart/form-data; boundary=")


@pytest.mark.parametrize(
    ("headers", "body", "output"),
    [
        ({"Content-Type": "text/plain; charset=gbk"}, "中文".encode("gbk"), "中文"),
        ({"Content-Type": "text/plain; charset=nonsense"}, "中文".encode(), "中文"),
        ({"Content-Type": "text/html; charset=gb2312"}, "朱镕基".encode("gbk"), "朱镕基"),
        ({"Content-Type": "application/json"}, b"\xef\xbb\xbf[1]", [1]),
        ({"Content-Type": "application/json"}, b"", ""),
        ({"Content-Type": "text/plain", "Content-Encoding": "gzip"}, gzip.compress(b"007", mtime=0), "007"),
    ],
)
def test_a_reply_is_decoded(project, server, headers, body, output):
    server.script((200, headers, body))
    assert fetch(project, "{{ env.URL }}") == output


def test_a_redirect_keeps_a_signed_url_as_it_is_and_credentials_at_home(project, server):
    other, target = Server(), "/f%7Ea%3Ab?sig=a%2Fb%3D%2B%3A"
    server.script((302, {"Location": other.url + target}, b""))
    try:
        fetch(project, {"url": "{{ env.URL }}", "headers": {"Authorization": "a", "X-Key": "k"}})
    finally:
        other.close()
    [sent] = other.requests
    assert (sent.path, sent.headers["Authorization"], sent.headers["X-Key"]) == (target, None, None)


def test_a_post_whose_redirect_leads_to_an_error_is_not_sent_again(project, server):
    server.script((303, {"Location": "/done"}, b""), (404, {}, {}))
    fetch(project, {"url": "{{ env.URL }}", "json": 1}, code=3, retry={"delay": 0})
    assert [request.method for request in server.requests] == ["POST", "GET"]


@pytest.mark.parametrize(
    ("location", "path"), [("c d", "/a/c%20d"), ("../c#top", "/c"), ("?page=2", "/a/b?page=2"), ("/", "/")]
)
def test_a_redirect_may_be_relative(project, server, location, path):
    server.script((302, {"Location": location}, b""), {})
    fetch(project, "{{ env.URL }}/a/b?page=1")
    assert server.requests[1].path == path


def test_endless_redirects_fail(project, server):
    server.script((302, {"Location": "/again"}, b""))
    fetch(project, "{{ env.URL }}", code=1)
    assert "redirects" in project.stderr


def test_retry_after_sets_the_wait(project, server):
    server.script((429, {"Retry-After": "0.25"}, {}), [1])
    assert fetch(project, "{{ env.URL }}", retry={"delay": 0}) == [1]
    assert "250ms" in project.stderr


def test_a_proxy_comes_from_the_environment(project, server):
    project.env["HTTP_PROXY"] = server.url
    fetch(project, "http://service.invalid/a")
    assert server.requests[0].path == "http://service.invalid/a"


def test_connections_are_pooled_and_an_effect_lost_on_one_is_not_resent(project, server, monkeypatch):
    connections, setup = [], _Handler.setup
    monkeypatch.setattr(_Handler, "protocol_version", "HTTP/1.1")
    monkeypatch.setattr(_Handler, "setup", lambda self: connections.append(self) or setup(self))

    def reply(request):
        connections[-1].close_connection = request.path == "/c"
        return DROP if request.path == "/c" else {}

    server.reply = reply
    fetch(
        project, {"url": "{{ env.URL }}/{{ item }}", "method": "PUT"}, code=3, for_each=list("abc"), once=True
    )
    assert (len(server.requests), len(connections)) == (3, 1)


def test_a_value_that_looks_like_a_shell_variable_stays_text_in_a_header(project, server):
    fetch(project, {"url": "{{ env.URL }}", "headers": {"X-Note": "{{ inputs.v }}"}}, value="see $HOME")
    assert server.requests[0].headers["X-Note"] == "see $HOME"
