"""The one pooled HTTP client of a run. Importing this imports aiohttp, so do it only to send something."""

import math
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from ipaddress import ip_address, ip_network
from typing import Any

import aiohttp
from yarl import URL


class HttpClient:
    """Get it with `ctx.service(HttpClient)`."""

    def __init__(self) -> None:
        # asyncio takes 256 KiB for each read, which glibc maps anew each time until a larger block is freed.
        bytes(1 << 20)
        self._session = aiohttp.ClientSession(
            # `max_concurrent` and `timeout` are the engine's to enforce.
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            # A cookie kept from one step would make another depend on whether that one was reused.
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        # Each entry holds its environment, so that the id in its key is not reused.
        self._proxies: dict[tuple[object, ...], tuple[str | None, object]] = {}

    def request(
        self, method: str, url: URL, environment: Mapping[str, str], **options: Any
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """`options` are aiohttp's. Redirects that aiohttp follows keep the first URL's proxy."""
        key = (id(environment), url.scheme, url.raw_host, url.port)
        if key not in self._proxies:
            self._proxies[key] = (proxy_for(url, environment), environment)
        return self._session.request(method, url, proxy=self._proxies[key][0], **options)

    def interrupt(self, signal_number: int) -> None:
        """A request in flight may still finish, and so be recorded."""

    async def close(self) -> None:
        await self._session.close()


def proxy_setting(name: str, environment: Mapping[str, str]) -> str:
    """`http_proxy` and its kin come in both cases; as in curl, the lower wins."""
    return environment.get(name, environment.get(name.upper(), ""))


def proxy_for(url: URL, environment: Mapping[str, str]) -> str | None:
    proxy = proxy_setting(f"{url.scheme}_proxy", environment)
    exempt = ["localhost", "127.0.0.0/8", "::1", *proxy_setting("no_proxy", environment).lower().split(",")]
    if not proxy or any(_covers(pattern.strip(), url) for pattern in exempt):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(pattern: str, url: URL) -> bool:
    host = url.raw_host or ""
    try:
        return ip_address(host) in ip_network(pattern, strict=False)
    except ValueError:
        suffix = "." + pattern.lstrip("*.")
        return pattern == "*" or f".{host}".endswith(suffix) or f".{host}:{url.port}".endswith(suffix)


def parse_retry_after(header: str | None) -> float | None:
    """The seconds that a `Retry-After` header asks for, as a number or a date. None if it says neither."""
    if not header:
        return None
    try:
        seconds = float(header)
    except ValueError:
        try:
            date = parsedate_to_datetime(header)
        except ValueError, OverflowError:
            return None
        seconds = (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return max(seconds, 0) if math.isfinite(seconds) else None
