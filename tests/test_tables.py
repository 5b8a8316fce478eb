import re

import pytest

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
        ("site,level\na,1\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_what_is_ambiguous_is_refused(faults, table, message):
    (line,) = faults(SPEC, gauge_csv=table)
    assert re.search(message, line)


def test_another_column_does_not_change_the_numbers(load):
    assert list(load(SPEC, gauge_csv='sites,level\n"1,2",1.125\n# 3,1.250\n').spec["gauge"].values) == [1.125, 1.25]


def test_missing_measurements_are_counted(load):
    assert "1 of 3 rows have no level" in load(SPEC, gauge_csv="site,level\na,1\nb,\nc,2\n").warnings[0]
