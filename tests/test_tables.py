import datetime
import re

import pandas as pd
import pytest

import bayesnet as bn

SPEC = """
parameters:
  level: Normal(mu=0, sigma=10)
observations:
  gauge: {of: level, noise: 1, data: gauge.csv, column: level}
"""


@pytest.mark.parametrize(
    "table",
    [
        "site,level\na,1.5\nb,2500\n",
        "\ufeffsite,level\r\na,1.5\r\n\r\nb,2500\r\n,\r\n",
        "site;level\na;1,5\nb;2.500\n",
        "level\n1,5\n2500\n",
        "sep=;\nsite;level;\na;1,5;\nb;2 500;\n",
        "site\t Level \na\t1.5\nb\t2.5e3\n",
        'River gauge, north, 2026\n\nsite,level\n"a, east",1.5\nb,"2,500"\n',
        "site,level\na,1.5\nc,NA\nb,2500\n",
        "site,level\nZürich,1.5\nb,2500\n".encode("cp1252"),
    ],
)
def test_saved_tables_give_the_same_numbers(load, table):
    assert list(load(SPEC, gauge_csv=table).spec["gauge"].values) == [1.5, 2500]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('site,level\na,"1,234"\n', r"gauge.csv:2:2: gauge: .*could be 1234 or 1.234"),
        ("site,level\na,1\n\nb,<0.5\n", r"gauge.csv:4:2: .*censored"),
        ("site,level\na,12 m\n", "'12 m' is not a number"),
        ("site,level\na,1,5\nb,2,5\n", "gauge.csv:2:3: .*stray ','"),
        ("site,level\na,1\nb,2\nTotal,3\n", "gauge.csv:4:1: .*not data"),
        ("site,level\na,1\nSubtotal,1\nb,2\nSource: us\n", "gauge.csv:3:1: .*not data"),
        ("site,level,note\na,950,\nb,1,200,\n", "stray"),
        ("depth;level\n0,5;1.125\n", "could be 1125 or 1.125"),
        ("site,levle\na,1\n", "did you mean 'levle'"),
        ("level,level\n1,2\n", "2 columns called 'level'"),
        ("site,level\n", "no rows"),
        ("1.5\n2.5\n", "no header"),
        (b"PK\x03\x04\x00\x00\x81\x8d\x00", "not text"),
    ],
)
def test_what_is_ambiguous_is_refused(faults, table, message):
    (line,) = faults(SPEC, gauge_csv=table)
    assert re.search(message, line)


def test_another_column_does_not_change_the_numbers(load):
    assert list(load(SPEC, gauge_csv='sites,level\n"1,2",1.125\n# 3,1.250\n').spec["gauge"].values) == [1.125, 1.25]


def test_missing_measurements_are_counted(load):
    assert "1 of 3 rows have no level" in load(SPEC, gauge_csv="site,level\na,1\nb,\nc,2\n").warnings[0]


PLACED = """
coords:
  place: [Zürich, Łódź or else, '007']
  day: [2026-04-03, 2026-04-13]
parameters:
  level: {distribution: 'Normal(0, 10)', dims: [place, day]}
observations:
  gauge: {of: level, noise: 1, data: %s, column: höhe, at: {place: place, day: day}}
"""
ROWS = [("Zürich", datetime.date(2026, 4, 3), 1.5), ("007", datetime.date(2026, 4, 13), 2000), ("007", None, None)]


def rows_read(diagram):
    gauge = diagram.spec["gauge"]
    return gauge.values.tolist(), gauge.at["place"].tolist(), gauge.at["day"].tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y/%m/%d 00:00"]
)
def test_encodings_and_spellings_of_dates(load, encoding, spelling):
    text = "Place;Day;Höhe\r\n" + "".join(f"{p};{d.strftime(spelling) if d else ''};{v or ''}\r\n" for p, d, v in ROWS)
    diagram = load(PLACED % "gauge.csv", gauge_csv=text.replace("1.5", "1,5").encode(encoding))
    assert rows_read(diagram) == ([1.5, 2000], [0, 2], [0, 1])
    assert "1 of 3 rows have no" in diagram.warnings[0]


def test_an_ambiguous_date_is_refused_with_its_cell(faults):
    found = faults(PLACED % "gauge.csv", gauge_csv="place,day,höhe\n007,03/04/2026,1\n")
    assert found[0].startswith(
        "gauge.csv:2:2: gauge: column 'day', row 1: '03/04/2026' could have its day or its month"
    )


def test_workbooks_and_parquet(load, faults, tmp_path):
    frame, expected = pd.DataFrame(ROWS, columns=["place", "day", "höhe"]), ([1.5, 2000], [0, 2], [0, 1])
    frame.to_parquet(tmp_path / "gauge.parquet")
    with pd.ExcelWriter(tmp_path / "gauge.xlsx") as book:
        pd.DataFrame({"Read me": ["Levels in metres"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "River gauges, 2026"
    assert rows_read(load(PLACED % "gauge.parquet")) == rows_read(load(PLACED % "gauge.xlsx")) == expected
    with pd.ExcelWriter(tmp_path / "gauge.xlsx", mode="a") as book:
        frame.assign(höhe=[7, "<0.5", None]).to_excel(book, sheet_name="Old", index=False)
    assert "Data and Old could each be meant" in faults(PLACED % "gauge.xlsx")[0]
    assert rows_read(load(PLACED % "gauge.xlsx#Data")) == expected
    assert faults(PLACED % "gauge.xlsx#Old")[0].startswith("gauge.xlsx#Old:3:3:")
    assert "as a workbook" in faults(PLACED % "text.xlsx", text_xlsx="place,day")[0]


def observed(load, content):
    spec = "parameters: {m: 'Normal(0, 1e4)'}\nobservations: {o: {of: m, noise: 1, data: t.csv, column: cost €}}"
    return load(spec, t_csv=content).spec["o"].values.tolist()


def test_utf_8_whose_lines_end_in_a_sign(load):
    assert observed(load, "site;cost €\na;10\nb;11\n") == [10, 11]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("a;1.500\nb;900\n", "could be 1500 or 1.500"), ("a;10\nb;11\nc;12\n;33\n", "seems to sum up")],
)
def test_what_a_spreadsheet_leaves_ambiguous(load, rows, message):
    with pytest.raises(bn.SpecError, match=message):
        observed(load, f"site;cost €\n{rows}")


def test_an_accent_may_be_saved_apart_from_its_letter(load):
    spec = """
        coords: {site: [Köln, Ulm]}
        constants: {größe: {data: t.csv, dims: site}}
    """
    assert load(spec, t_csv="site,gro\u0308ße\nUlm,1\nKo\u0308ln,2\n").spec.fixed["größe"].data.tolist() == [2, 1]
