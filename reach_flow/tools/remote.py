"""The built-in tools `http` and `sql`: the step kinds behind a permission check."""

from reach_flow.core.errors import StepError, nothing_happens
from reach_flow.core.kind import StepContext
from reach_flow.core.values import Json, Spliced
from reach_flow.databases.location import Location, locate
from reach_flow.databases.parameters import is_by_name
from reach_flow.databases.statements import split
from reach_flow.steps.http import Http
from reach_flow.steps.sql import Sql
from reach_flow.system.access import Level
from reach_flow.tools.action import Action, flag, parameters, text
from reach_flow.tools.permissions import Grant
from reach_flow.tools.tool import Call, Footprint, Tool, as_step
lazy from reach_flow.steps import http_exchange

_TEXTS = {"type": "object", "additionalProperties": {"type": "string"}}
_REACH_OTHER_FILES = ("ATTACH", "VACUUM", "PRAGMA", "EXPLAIN")
_DEFAULT_PORTS = {"postgresql": 5432, "mysql": 3306}
_QUERY_SECONDS = 300


def http(grant: Grant) -> Tool:
    def prepare(given: dict[str, Json]) -> Call:
        if "json" in given and "body" in given:
            raise StepError("give `json` or `body`, not both")
        settings: dict[str, Json] = given | {"url": Spliced((given["url"],), ())}
        step = Http(**settings)

        async def work(ctx: StepContext) -> Json:
            with nothing_happens():
                step.basis(ctx)
                request = http_exchange.prepare(step, ctx)
            extracts_text = step.extract is not None
            return (await http_exchange.exchange(request, ctx, extracts_text, grant.check_host)).output

        action = Action(arguments=given, work=work, changes=step.writes(), effect=step.is_effect())
        return Call(as_step(action, timeout=Http.default_timeout))

    options = {
        "method": text("Default: GET, or POST with a body."),
        "headers": _TEXTS,
        "params": _TEXTS,
        "json": {"description": "A body to send as JSON."},
        "body": text("A body to send as text."),
        "extract": {"type": "string", "enum": ["text"], "description": "Only a page's main text."},
    }
    description = f"Make an HTTP request. Gives the body. Hosts: {', '.join(grant.allow.hosts) or 'none'}"
    return Tool("http", description, parameters({"url": text("With http:// or https://.")}, options), prepare)


def sql(grant: Grant) -> Tool:
    def prepare(given: dict[str, Json]) -> Call:
        location, writes = locate(given["database"]), given.get("write", False)
        approved = None
        if writes and location.is_file:
            approved = grant.to_approve(location.name)
        elif writes and grant.approve and location.dialect != "sqlite":
            approved = str(location)

        async def work(ctx: StepContext) -> Json:
            database = given["database"]
            with nothing_happens():
                if location.dialect != "sqlite":
                    _check_server(location, grant)
                elif writes:
                    _check_stays_in_file(given["query"], given.get("params"))
                if location.is_file and writes:
                    database = str(grant.checked_change(location.name, approved))
                elif location.is_file and not (database := grant.checked(location.name, Level.READ)).exists():
                    raise StepError(f"{location} does not exist")
            step = Sql(database=str(database), query=given["query"], params=given.get("params"), write=writes)
            outcome = await step.run(ctx)
            return {"rows": outcome.output, **(outcome.extras or {})} if writes else outcome.output

        action = Action(arguments=given, work=work, changes=writes, effect=writes)
        question = (
            approved and f"Change {approved} with {given['query']} {given.get('params') or ''}".strip() + "?"
        )
        place = grant.resolved(location.name) if location.is_file else str(location)
        step = as_step(action, timeout=_QUERY_SECONDS)
        return Call(step, approval=question, footprint=Footprint(place, changes=writes))

    schema = parameters(
        {"database": text("A SQLite file, or a postgresql:// or mysql:// URL."), "query": text("SQL.")},
        {
            "params": {"description": "An object for :name placeholders, or a list for ?."},
            "write": flag("Needed to change the database."),
        },
    )
    return Tool("sql", "Run a SQL query. Gives the rows.", schema, prepare)


def _check_server(location: Location, grant: Grant) -> None:
    # Other options, and a list of hosts, can lead to another server or to a local file.
    if not location.host or set(location.host) & set(",/@") or set(location.options) - {"sslmode"}:
        raise StepError("the URL must name one host, and no option but sslmode", permanent=True)
    grant.check_host(location.host, location.port or _DEFAULT_PORTS[location.dialect])


def _check_stays_in_file(query: str, params: Json) -> None:
    for statement in split(query, "sqlite", is_by_name(params)):
        if statement.verb in _REACH_OTHER_FILES or not statement.verb.isascii():
            raise StepError(f"{statement.verb} is not allowed with `write`", permanent=True)
