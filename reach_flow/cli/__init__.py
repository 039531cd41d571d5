"""The command line."""

import os

# Click answers a shell before it loads any command, and other calls are not to pay for the import.
if "_REACH_FLOW_COMPLETE" in os.environ:
    from click.shell_completion import add_completion_class

    from reach_flow.cli.bash_completion import WholeWords

    add_completion_class(WholeWords)
