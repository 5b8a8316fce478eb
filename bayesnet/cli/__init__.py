"""The command line: arguments in, text out."""

import sys
import warnings
from collections.abc import Sequence

from bayesnet.errors import BayesnetError, BayesnetWarning
from bayesnet.interrupts import heeding_ctrl_c
from bayesnet.progress import waiting

BAD_INPUT, INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    try:
        with heeding_ctrl_c():
            return _run(argv)
    except KeyboardInterrupt:
        print("Stopped. Earlier output is as it was.", file=sys.stderr)
        return INTERRUPTED


def _run(argv: Sequence[str] | None) -> int:
    from bayesnet.cli.arguments import parser
    from bayesnet.cli.terminal import printable

    arguments = parser().parse_args(argv)
    try:
        # Each command shows the warnings itself, on top of its results.
        with warnings.catch_warnings(action="ignore", category=BayesnetWarning), waiting("Working"):
            arguments.command(arguments)
    except BayesnetError as error:
        print(printable(str(error)), file=sys.stderr)
        return BAD_INPUT
    except BrokenPipeError:
        return 1
    except OSError as error:
        print(f"{error.filename}: {error.strerror}", file=sys.stderr)
        return BAD_INPUT
    return 0
