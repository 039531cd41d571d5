"""`doctor`, `graph` and `schema`."""

from pathlib import Path

import click
lazy from msgspec import to_builtins

from reach_flow.cli.options import Options, with_options
lazy from reach_flow import api
lazy from reach_flow.cli.printing import print_json, print_output, print_table


@click.command()
@with_options
def doctor(options: Options) -> int:
    """Check the machine, the state, the schedules and every workflow, without the network.

    \b
    reach-flow doctor
    """
    findings = api.examine(options.place)
    if options.json:
        print_json(to_builtins(findings))
    else:
        print_table(
            (each.level, each.subject, f"{each.message}; {each.fix}" if each.fix else each.message)
            for each in findings
            if not (options.quiet and each.level == "ok")
        )
    return int(any(each.level == "fault" for each in findings))


@click.command()
@click.argument("workflow", type=click.Path(path_type=Path))
@click.option("--model", metavar="NAME", help="For a workflow that has no default model.")
@with_options
def graph(options: Options, workflow: Path, model: str | None) -> None:
    """Print a workflow as a Mermaid flowchart.

    \b
    reach-flow graph workflows/hello.yaml > hello.mmd
    """
    text = api.graph(options.find(workflow), options.place, model)
    print_output({"mermaid": text} if options.json else text)


@click.command()
@with_options
def schema(options: Options) -> None:
    """Print the JSON Schema of a workflow file, for editors.

    \b
    reach-flow schema > workflow.schema.json
    """
    print_json(api.file_schema())


COMMANDS = (doctor, graph, schema)
