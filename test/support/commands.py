"""Run the command line as a user would."""

import contextlib
import csv
import io
import json
import subprocess
import sys

from mmmot_ros.cli.main import main


def attempt(*arguments):
    """Return the exit code, the output, and the lines of stderr other than progress bars."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    lines = [line.strip() for line in err.getvalue().replace("\r", "\n").split("\n")]
    return code, out.getvalue(), [line for line in lines if line.startswith(("mmmot", "warning"))]


def mmmot(*arguments):
    code, out, errors = attempt(*arguments)
    assert code == 0, errors
    return out


def mmmot_without(module, *arguments):
    """Run a command in a process that cannot import the module, and return its stderr."""
    code = f"import sys; sys.modules[{module!r}] = None; import mmmot_ros.__main__"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def refusal(*arguments):
    """Return the one line with which a command fails."""
    code, _, errors = attempt(*arguments)
    errors = [line for line in errors if not line.startswith("warning")]
    assert code != 0
    assert len(errors) == 1, errors
    return errors[0]


def scores(*arguments):
    return json.loads(mmmot("eval", *arguments, "--json"))


def rows(folder):
    with (folder / "tracks.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))
