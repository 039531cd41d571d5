"""What the server was started with, as its routes get it."""

import threading
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from reach_flow import api, service


@dataclass
class Site:
    place: api.Place
    access: api.Access
    stopping: threading.Event = field(default_factory=threading.Event)

    @property
    def project(self) -> service.Project:
        """Found anew each time, since `.env` may have changed."""
        return self.place.project()

    def read(self, session: str) -> api.SessionReader:
        return api.read_session(self.place, session)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]
