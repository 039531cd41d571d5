import asyncio
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from yarl import URL

from reach_flow.system.http import HttpClient, parse_retry_after, proxy_for

PROXY = "http://proxy.invalid:3128"


def statuses(*rounds, environment=None):
    """GET each round's URLs at once, through one client."""

    async def get(client, url):
        async with client.request("GET", URL(url), environment or {}) as response:
            return response.status

    async def get_all():
        client = HttpClient()
        try:
            return [await asyncio.gather(*(get(client, url) for url in urls)) for urls in rounds]
        finally:
            await client.close()

    return asyncio.run(get_all())


def test_the_pool_does_not_cap_requests_at_once(server):
    everyone = threading.Barrier(120, timeout=30)
    server.reply = lambda request: {"arrived": everyone.wait()}
    assert statuses([server.url] * 120) == [[200] * 120]


def test_no_cookie_passes_from_one_request_to_the_next(server):
    server.script((200, {"Set-Cookie": "a=1"}, {}))
    # By name, as no cookie jar keeps cookies from a bare address.
    url = server.url.replace("127.0.0.1", "localhost")
    statuses([url], [url])
    assert [request.headers["Cookie"] for request in server.requests] == [None, None]


def test_a_request_goes_through_the_environments_proxy(server):
    statuses(["http://service.invalid/a"], environment={"HTTP_PROXY": server.url})
    assert server.requests[0].path == "http://service.invalid/a"


@pytest.mark.parametrize(
    ("url", "no_proxy", "proxied"),
    [
        ("https://api.example.com", "", True),
        ("http://api.example.com", "", False),
        ("https://localhost:8000", "", False),
        ("https://127.0.0.2", "", False),
        ("https://[::1]:8000", "", False),
        ("https://api.example.com", "*", False),
        ("https://api.example.com", "other.org, .Example.com", False),
        ("https://badexample.com", "example.com", True),
        ("https://example.com:8443", "example.com:8443", False),
        ("https://example.com", "example.com:8443", True),
        ("https://192.0.2.7", "192.0.2.0/24", False),
    ],
)
def test_a_proxy_applies_by_scheme_and_no_proxy(url, no_proxy, proxied):
    environment = {"HTTPS_PROXY": PROXY.removeprefix("http://"), "no_proxy": no_proxy}
    assert proxy_for(URL(url), environment) == (PROXY if proxied else None)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("0.5", 0.5), ("-3", 0), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", None), ("inf", None)],
)
def test_retry_after_is_read_leniently(header, seconds):
    assert parse_retry_after(header) == seconds


def test_retry_after_may_be_a_date():
    tomorrow = format_datetime(datetime.now(UTC) + timedelta(days=1), usegmt=True)
    assert parse_retry_after(tomorrow) == pytest.approx(86400, rel=0.01)
