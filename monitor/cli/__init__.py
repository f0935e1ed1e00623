"""The command line. Each command imports what it needs when it runs, so `--help` is quick."""

import sys

import typer

from monitor.cli import files, plan, remote, services
from monitor.errors import Failure

app = typer.Typer(
    help="Watches the coverage of conformal prediction, and keeps it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, secrets among them.
)
for command in (
    services.demo,
    services.check,
    services.run,
    services.cluster,
    services.relay,
    remote.status,
    remote.pin,
    remote.unpin,
    files.calibrate,
    files.replay,
    plan.plan,
):
    # A threshold may be negative, which would otherwise be read as an option.
    app.command(context_settings={"ignore_unknown_options": command is remote.pin})(command)


def main() -> None:
    try:
        app(prog_name="conformal-monitor")
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        sys.exit(failure.exit_status)
