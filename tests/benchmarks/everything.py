"""Run every benchmark beside its peers, one after another, and print the tables of docs/benchmarks.md.

    uv run --with dgpsi --with smt --with SALib --with ema_workbench --with dapper python tests/benchmarks/everything.py

Some need files that may not be copied here, and are left out unless those are named.
"""

import re
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "benchmarks.md"
TABLES = re.compile(r"(?<=<!-- )(\w+)\.py -->\n.*?(?=<!-- end -->)", re.DOTALL)


def tables_of(name, files):
    """What a script prints, or None if it fails."""
    print(f"\n## {name}.py", flush=True)
    with subprocess.Popen([sys.executable, HERE / f"{name}.py", *files], stdout=subprocess.PIPE, text=True) as script:
        rows = "".join(each for each in script.stdout if each.startswith("|"))  # some peers print as they go
    print(tables := re.sub(r"(?m)^(?=.*\n\|---)", "\n", rows), end="", flush=True)
    return None if script.returncode else tables.strip()


def with_tables(page, name, tables):
    return TABLES.sub(lambda old: f"{name}.py -->\n\n{tables}\n\n" if old[1] == name else old[0], page)


def main():
    names = TABLES.findall(PAGE.read_text(encoding="utf-8"))
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--spot-weld", nargs=2, default=[], metavar=("SPEC", "BY_HAND"))
    parser.add_argument("--flu", nargs=2, metavar=("SPEC", "BY_HAND"))
    parser.add_argument("--al5083", nargs=1, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--write", action="store_true", help="also put the tables into the page")
    arguments, failed = parser.parse_args(), []
    files = {"calibration": arguments.spot_weld, "flyer_plate": arguments.al5083, "exploration": arguments.flu}
    for name in (each for each in arguments.only if files.get(each, []) is not None):
        if (tables := tables_of(name, files.get(name, []))) is None:
            failed.append(name)
        elif arguments.write:
            PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8"), name, tables), encoding="utf-8")
    sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
