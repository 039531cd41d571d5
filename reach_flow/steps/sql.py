"""The `sql` kind."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from reach_flow.core.errors import StepError
from reach_flow.core.kind import Basis, LoadContext, Outcome, SettingFault, StepContext, StepKind
from reach_flow.core.values import Json, decode
from reach_flow.databases.location import locate
from reach_flow.databases.messages import Query
from reach_flow.databases.parameters import is_by_name, rows_of
from reach_flow.databases.pool import Pool
from reach_flow.databases.sqlite_files import SqliteFiles
from reach_flow.databases.statements import checked
from reach_flow.formats.paths import missing_file


class Sql(StepKind, frozen=True, kw_only=True):
    """Query a SQLite file, PostgreSQL or MySQL. Outputs the rows; read-only unless `write` is true."""

    shorthand = "query"
    extras = ("changed",)
    changes_world = True

    database: str
    query: str
    params: Json = None
    write: bool = False

    @classmethod
    def check(cls, known: Mapping[str, Any], ctx: LoadContext) -> Iterator[SettingFault]:
        if ctx.is_written("query") and "query" not in known:
            fix = 'write :name in the query, and give its value in `params`: {name: "{{ ... }}"}'
            yield SettingFault("query", "`query` cannot hold a template, or a value could become SQL", fix)
        field = "database"
        try:
            dialect = locate(known["database"]).dialect if "database" in known else None
            if dialect and "query" in known:
                field, params = "query", known.get("params")
                statements = checked(
                    known["query"], dialect, is_by_name(params), cls.may_be_effect(known, ctx)
                )
                if "params" in known or not ctx.is_written("params"):
                    field = "params" if "params" in known else "query"
                    rows_of(params, statements)
        except StepError as error:
            yield SettingFault(field, error.message, error.fix)

    @classmethod
    def may_be_effect(cls, known: Mapping[str, Any], ctx: LoadContext) -> bool:
        return bool(known.get("write", ctx.is_written("write")))

    def is_effect(self) -> bool:
        return self.write

    def writes(self) -> bool:
        return self.write

    def basis(self, ctx: StepContext) -> Basis:
        location = locate(self.database)
        params = dict(sorted(self.params.items())) if isinstance(self.params, dict) else self.params
        options = {name: value for name, value in location.options.items() if "password" not in name}
        parts = {
            "`database`": [str(location), sorted(options.items())],
            "`query`": self.query,
            "`params`": params,
            "`write`": self.write,
        }
        if not location.is_file:
            return Basis(parts)
        files = ctx.service(SqliteFiles)
        if self.write:
            names = files.to_write(ctx.root, location.name)
            return Basis(parts, names=names, adds_to=names)
        return Basis(parts, reads=files.to_read(ctx.root, location.name))

    async def run(self, ctx: StepContext) -> Outcome:
        location = locate(self.database)
        if location.is_file and not self.write and not os.path.exists(os.path.join(ctx.root, location.name)):
            raise missing_file(ctx.root, location.name)
        query = Query(location, self.query, self.params, self.write, ctx.max_output)
        reply = await ctx.service(Pool).ask(query, ctx)
        return Outcome(decode(reply.rows), {"changed": reply.changed})
