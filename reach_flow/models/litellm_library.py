"""litellm as a service of a run: imported off the event loop, kept quiet, and given the run's environment."""

import asyncio
import importlib
import logging
import os
import warnings
from collections.abc import Mapping
from typing import Any

from reach_flow.system.http import proxy_setting

# Without these, litellm fetches its tables from the network and loads any `.env` that it finds.
_SELF_CONTAINED = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",
}


class LitellmLibrary:
    def __init__(self) -> None:
        self._module: Any = None
        self._importing = asyncio.Lock()
        self._exported: Mapping[str, str] | None = None
        self._displaced: dict[str, str | None] = {}

    async def load(self, environment: Mapping[str, str]) -> Any:
        """The `litellm` module, seeing this environment."""
        async with self._importing:
            if environment is not self._exported:
                self._export(environment)
            if self._module is None:
                self._module = await asyncio.to_thread(_import_quietly)
        return self._module

    def _export(self, environment: Mapping[str, str]) -> None:
        """Providers read their regions, endpoints and credentials from `os.environ` and nowhere else."""
        self._restore()
        self._exported = environment
        # litellm sets this one itself, when it first counts tokens.
        self._displaced["TIKTOKEN_CACHE_DIR"] = os.environ.get("TIKTOKEN_CACHE_DIR")
        no_proxy = proxy_setting("no_proxy", environment)
        if no_proxy != "*":
            no_proxy = f"{no_proxy},localhost,127.0.0.1,::1".lstrip(",")
        for name, value in {**environment, **_SELF_CONTAINED, "no_proxy": no_proxy}.items():
            if os.environ.get(name) != value:
                self._displaced[name] = os.environ.get(name)
                os.environ[name] = value

    def _restore(self) -> None:
        while self._displaced:
            name, value = self._displaced.popitem()
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    def interrupt(self, signal_number: int) -> None:
        """A call in flight may still finish, and so be recorded."""

    async def close(self) -> None:
        if self._module is None:
            # A cancelled import goes on in its thread, and must still find `_SELF_CONTAINED`.
            return
        await self._module.close_litellm_async_clients()
        self._module.in_memory_llm_clients_cache.flush_cache()
        self._restore()


def _import_quietly() -> Any:
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", module=r"(litellm|pydantic)\b")
    litellm: Any = importlib.import_module("litellm")
    litellm.suppress_debug_info = True
    return litellm
