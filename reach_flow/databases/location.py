"""Where a database is: a SQLite file, or a server's URL."""

import os
import re
from typing import Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec import Struct, field

from reach_flow.core.errors import StepError
from reach_flow.core.secrets import MASK

type Dialect = Literal["sqlite", "postgresql", "mysql"]

MEMORY = ":memory:"
_SERVERS: dict[str, Dialect] = {
    "postgres": "postgresql",
    "postgresql": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
}
# SQLAlchemy's URLs name a driver after a plus sign.
_SCHEME = re.compile(r"([a-z][\w:]*)(?:\+\w+)?://", re.IGNORECASE)


class Location(Struct, frozen=True):
    dialect: Dialect
    name: str
    """A file's path, or a database's name on its server."""
    host: str = ""
    port: int | None = None
    user: str = ""
    password: str = ""
    options: dict[str, str] = field(default_factory=dict)

    @property
    def is_file(self) -> bool:
        return self.dialect == "sqlite" and self.name != MEMORY

    def __repr__(self) -> str:
        """Fit to be shown and stored."""
        if self.dialect == "sqlite":
            return self.name
        user, port = f"{self.user}@" if self.user else "", f":{self.port}" if self.port else ""
        return f"{self.dialect}://{user}{self.host}{port}/{self.name}"

    def mask(self, text: str) -> str:
        """Only whole words, so that a password such as "a" leaves a message readable."""
        if not self.password:
            return text
        return re.sub(rf"(?<!\w){re.escape(self.password)}(?!\w)", MASK, text)


def locate(database: str) -> Location:
    database = database.strip()
    if not database or "\0" in database:
        raise _fault("is empty or holds a null character", "give a SQLite file's path, or a URL")
    found = _SCHEME.match(database)
    if not found:
        if re.search(r"(^|[\s;])password\s*=|:[^/]*@.*/", database, re.IGNORECASE):
            raise _fault("looks like a server's address, but is no URL", "write postgresql://USER@HOST/NAME")
        return Location("sqlite", os.path.expanduser(database))
    scheme = found[1].lower()
    if scheme == "sqlite":
        return Location("sqlite", os.path.expanduser(database[found.end() :].removeprefix("/")) or MEMORY)
    if scheme not in _SERVERS:
        raise _fault(f"cannot be a {scheme} URL", "give a SQLite file's path, postgresql://… or mysql://…")
    try:
        return _on_server(_SERVERS[scheme], "//" + database[found.end() :])
    except ValueError:
        # The library's own message would quote a part of the password.
        fix = "write SCHEME://USER:PASSWORD@HOST:PORT/NAME, and percent-encode any / ? # [ ] in the password"
        raise _fault("is not a valid URL", fix) from None


def _on_server(dialect: Dialect, address: str) -> Location:
    url = urlsplit(address)
    options = dict(parse_qsl(url.query, strict_parsing=True))
    if "#" in address or "@" in url.path or (url.query and not url.path and "@" in url.query):
        raise ValueError
    password = options.pop("password", "") or unquote(url.password or "")
    host = options.pop("host", "") or unquote(url.hostname or "")
    return Location(
        dialect, unquote(url.path[1:]), host, url.port, unquote(url.username or ""), password, options
    )


def _fault(cause: str, fix: str) -> StepError:
    return StepError(f"`database` {cause}", fix=fix, permanent=True, happened=False)
