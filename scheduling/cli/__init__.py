"""The `tickless` command. Never imported in Azure."""

import io
import sys

from scheduling import process


def main() -> None:
    try:
        process.load("scheduling.cli.app")
        from scheduling.cli.app import app
    except ModuleNotFoundError as error:  # the wheel that `tickless init` makes is for Azure, and leaves these out
        sys.exit(f"Error: The tickless command needs {error.name}. Run: pip install -r requirements-dev.txt")
    from scheduling.model.display import printable
    from scheduling.model.errors import CommandError
    from scheduling.settings import BadSetting

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected stream on Windows cannot encode every description.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="tickless")
    except (CommandError, BadSetting) as failure:
        lines = failure.args
    except OSError as error:
        lines = (f"{error.filename}: {error.strerror}." if error.filename else error,)
    else:
        return
    for line in lines:
        print(f"Error: {printable(line)}", file=sys.stderr)
    sys.exit(1)
