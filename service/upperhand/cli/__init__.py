"""The `upperhand` command."""

from importlib import import_module

import click

# A command's module loads only when it runs, so that none waits for another's libraries.
_COMMANDS = {
    "serve": ("serve", "Run the service."),
    "demo": ("demo", "Watch traffic move to the best arm, on throwaway data."),
    "simulate": ("simulate", "Compare policies on your own numbers, without Redis."),
    "evaluate": ("evaluate", "Estimate what other policies would have earned on a log."),
    "load": ("load", "Drive a running service with simulated visitors."),
    "apply": ("experiments", "Create or update an experiment from a JSON or TOML file."),
    "list": ("experiments", "List the experiments."),
    "show": ("experiments", "Show an experiment's arms and verdict."),
    "export": ("experiments", "Print an experiment's decisions as CSV."),
    "arms": ("arms", "List an experiment's arms, or load them from a file."),
    "pause": ("experiments", "Serve the control, and count nothing."),
    "pin": ("experiments", "Serve one arm, and count nothing."),
    "resume": ("experiments", "Undo a pause, a pin or a finish."),
    "disable": ("experiments", "Stop serving an arm."),
    "enable": ("experiments", "Serve a disabled arm again."),
    "reset": ("experiments", "Erase an experiment's counts, users and decisions."),
    "delete": ("experiments", "Erase an experiment."),
    "keys": ("keys", "Create, list and revoke named keys."),
    "users": ("users", "Look up or erase one person's data."),
    "track": ("track", "Import outcomes from a CSV file."),
    "backup": ("backup", "Write all experiments to a file."),
    "restore": ("backup", "Read experiments from a backup."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        module = import_module(f"{__name__}.{_COMMANDS[name][0]}")
        commands = (each for each in vars(module).values() if isinstance(each, click.Command))
        return next(command for command in commands if command.name == name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="upperhand")
def main() -> None:
    """A multi-armed bandit service: ask which variant to show, report the outcome."""
