"""Runs one attempt of an `llm` step in this process, as litellm is too slow to import once a test."""

import asyncio

import msgspec
import pytest
from mock_server import KEY

from reach_flow.core.errors import StepError
from reach_flow.core.settings import ModelEntry, Settings
from reach_flow.models.caller import Caller
from reach_flow.models.chat import Request
from reach_flow.steps.llm import Llm


class Context:
    """The part of a `StepContext` that a model call uses. It records what it is told."""

    def __init__(self, entry, root):
        self.entry, self.root = entry, root
        self.others, self.budgets = {}, {}
        self.timeout = None
        self.notices, self.extensions = set(), []
        self.notice, self.extend_timeout = self.notices.add, self.extensions.append
        self.sleep = asyncio.sleep
        self.environment = {"MOCK_KEY": KEY}
        self.output_schema = None
        self.has_budget = False
        self.usages, self.paced, self.logged = [], [], []
        self.record_usage, self.log = self.usages.append, self.logged.append
        self.address, self.trace = "a", lambda event: None
        self.runner = asyncio.Runner()
        self.services = {}

    @property
    def settings(self):
        return Settings(model="mock", models={"mock": self.entry, **self.others}, budgets=self.budgets)

    def service(self, factory):
        if factory not in self.services:
            self.services[factory] = factory()
        return self.services[factory]

    async def afar(self, work, *arguments):
        return await work(*arguments, self)

    async def pace(self, name, rate):
        self.paced.append(rate)

    def change(self, **fields):
        self.entry = msgspec.structs.replace(self.entry, **fields)

    def step(self, **settings):
        return msgspec.convert({"prompt": "hello", **settings}, Llm).resolve(self)

    def ask(self, **settings):
        return self.runner.run(self.step(**settings).run(self))

    def error(self, **settings):
        with pytest.raises(StepError) as caught:
            self.ask(**settings)
        return caught.value

    def call(self, messages, tools=(), on_text=None):
        return self.runner.run(Caller(self).call(Request(self.entry, messages, {}, tools), on_text))

    def close(self):
        while self.services:
            self.runner.run(self.services.popitem()[1].close())


@pytest.fixture
def direct(server, project):
    context = Context(ModelEntry("openai/m", f"{server.url}/v1", "MOCK_KEY"), project.root)
    with context.runner:
        yield context
        context.close()


# litellm has its own client for `hosted_vllm`, and uses OpenAI's SDK for `custom_openai`.
@pytest.fixture(params=["openai/m", "hosted_vllm/m", "custom_openai/m"])
def model(request, direct):
    direct.change(model=request.param)
    return direct
