"""Time the case studies from the command line to their reports, and one with no data to its decision."""

from pathlib import Path
from tempfile import TemporaryDirectory

from scaling import at_terminal
from tables import missed, row, table

FOLDER = Path(__file__).parents[2] / "case_studies"


def timed(command, study, *more):
    """The second of two runs, so that whatever is compiled once is there."""
    arguments = ["-m", "bayesnet", command, FOLDER / study / f"{study}.yaml", "--seed", "1", *more]
    *_, timing = (at_terminal(arguments) for _ in range(2))
    assert timing.status == 0, timing.output
    aims = {"time": command == "run" or timing.seconds < 4, "progress": timing.silence < 2}
    figures = f"{timing.seconds:.1f} s", f"{timing.gigabytes:.1f} GB", f"{timing.silence:.1f} s"
    row(f"`{command}` on {study}", *figures, missed(**aims))


table("Command", "Time", "Memory", "Longest silence", "Missed")
timed("decide", "treatment")
for name in ("treatment", "lake", "levee", "flu", "reservoir"):
    with TemporaryDirectory() as out:
        timed("run", name, "--out", out)
