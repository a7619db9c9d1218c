"""Loads the public files in a folder, and compares the totals that its README states.

Usage: public_data.py ROWONCE FOLDER
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any

Rows = list[dict[str, Any]]


class Files:
    def __init__(self, binary: str, folder: Path, store: str) -> None:
        self.command = [binary, "--endpoint", "local", "--data", store]
        self.folder = folder

    def load(self, name: str, *flags: str) -> Rows:
        table = f"public.{name.split('.')[0]}"
        report = json.loads(self.run("load", table, str(self.folder / name), "--json", *flags))
        lines = self.run("cat", table).splitlines()
        expect(f"{name}: rows reported", report["written"], len(lines))
        return [json.loads(line, parse_float=Decimal) for line in lines]

    def run(self, *arguments: str) -> bytes:
        return subprocess.run(
            [*self.command, *arguments], check=True, stdout=subprocess.PIPE
        ).stdout


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        sys.exit(f"{what}: expected {expected!r}, found {actual!r}")


def values(rows: Rows, column: str) -> list[Any]:
    return [row[column] for row in rows if row[column] is not None]


def check_birdstrikes(files: Files) -> None:
    rows = files.load("birdstrikes.csv")
    expect("shape", (len(rows), len(rows[0])), (10000, 14))
    expect("distinct rows", len({tuple(row.values()) for row in rows}), 9976)
    expect("cost", sum(values(rows, "Cost Total _")), 40545276)
    speeds = values(rows, "Speed IAS in knots")
    expect("speeds", (sum(speeds), len(rows) - len(speeds)), (1099926, 2836))
    expect("no damage", values(rows, "Effect Amount of damage").count("None"), 8939)
    dates = values(rows, "Flight Date")
    expect("dates", (min(dates), max(dates)), ("1990-01-08", "2002-07-25"))


def check_airports(files: Files) -> None:
    rows = files.load("airports.csv")
    names = {row["iata"]: row["name"] for row in rows}
    expect("shape", (len(rows), len(rows[0]), len(names)), (3376, 7, 3376))
    expect("codes like floats", {"0E0", "0E8"} <= names.keys(), True)
    expect("latitude", sum(values(rows, "latitude")), Decimal("135077.84146143"))
    expect("longitude", sum(values(rows, "longitude")), Decimal("-331490.87876155"))
    expect("names with a comma", sum("," in name for name in names.values()), 7)
    expect("quotes", names["DBN"].count('"'), 2)
    expect("the text NA", values(rows, "city").count("NA"), 12)


def check_penguins(files: Files) -> None:
    rows = files.load("penguins_raw.csv")
    expect("shape", (len(rows), len(rows[0])), (344, 17))
    masses = values(rows, "Body Mass _g_")
    expect("mass", (sum(masses), len(rows) - len(masses)), (1437000, 2))
    expect("culmen", sum(values(rows, "Culmen Length _mm_")), Decimal("15021.3"))
    expect("unknown sex", values(rows, "Sex").count("NA"), 11)
    species = Counter(name.split()[0] for name in values(rows, "Species"))
    expect("species", species, {"Adelie": 152, "Gentoo": 124, "Chinstrap": 68})
    dates = values(rows, "Date Egg")
    expect("dates", (min(dates), max(dates)), ("2007-11-09", "2009-12-01"))


def check_quotes(files: Files) -> None:
    rows = files.load("quotes_and_newlines.csv")
    expected = json.loads((files.folder / "quotes_and_newlines.expected.json").read_bytes())
    expect("a", sum(values(rows, "a")), 4)
    expect("rows", [{key: str(value) for key, value in row.items()} for row in rows], expected)


def check_scalars(files: Files) -> None:
    schema = str(files.folder / "scalars_schema.json")
    rows = files.load("scalars_extreme.jsonl", "--schema", schema)
    expect("shape", (len(rows), len(rows[0])), (5, 14))
    expect("rowindex", sum(values(rows, "rowindex")), 10)
    expect("int64", sum(map(int, values(rows, "int64_col"))), -2)
    nanos = [int(f"{Decimal(text):.9f}".replace(".", "")) for text in values(rows, "numeric_col")]
    expect("numeric, in units of 1e-9", sum(nanos), 1)
    by_index = {row["rowindex"]: row for row in rows}
    empty = {"string_col": "", "bytes_col": "", "int64_col": 0, "float64_col": 0}
    empty |= {"numeric_col": "0", "bignumeric_col": "0"}
    expect("zeros", {column: by_index[3][column] for column in empty}, empty)
    expect("no NULL", None in by_index[3].values(), False)
    expect("NULLs", list(by_index[4].values()).count(None), 13)


def check_naip(files: Files) -> None:
    rows = files.load("naip_items.ndjson")
    expect("ids", (len(rows), len(set(values(rows, "id")))), (100, 100))
    properties = values(rows, "properties")
    expect("cloud cover", sum(values(properties, "eo:cloud_cover")), 4204)
    expect("shapes", sum(map(sum, values(properties, "proj:shape"))), 1419092)
    expect("bands", sum(len(row["assets"]["image"]["eo:bands"]) for row in rows), 400)
    rings = [ring for row in rows for ring in row["geometry"]["coordinates"]]
    expect("coordinates", [len(pair) for ring in rings for pair in ring], [2] * 500)
    expect("links", values(rows, "links"), [[]] * 100)
    years = values(properties, "naip:year")
    expect("years", ({type(year) for year in years[:-1]}, years[-1]), ({str}, 2013))


def check_tiny_pages(files: Files) -> None:
    rows = files.load("alltypes_tiny_pages.parquet")
    expect("shape", (len(rows), len(rows[0])), (7300, 13))
    expect("id", sum(values(rows, "id")), 26641350)
    expect("bigint", sum(values(rows, "bigint_col")), 328500)
    expect("true", sum(values(rows, "bool_col")), 3650)
    expect("no NULL", any(None in row.values() for row in rows), False)
    times = [text.removesuffix("Z") for text in values(rows, "timestamp_col")]
    expect("times", (min(times), max(times)), ("2008-12-31T23:00:00", "2010-12-31T04:09:13.86"))


def check_impala(files: Files) -> None:
    rows = files.load("nullable.impala.parquet")
    expect("shape", (len(rows), len(rows[0]), sum(values(rows, "id"))), (7, 6, 28))
    arrays = {row["id"]: row["int_array"] for row in rows}
    elements = [element for array in arrays.values() for element in array or []]
    expect("elements", (len(elements), elements.count(None)), (9, 3))
    expect("their sum", sum(filter(None, elements)), 12)
    expect("empty and NULL", [arrays[id] for id in range(3, 8)], [[], None, None, None, None])
    expect("no struct", [row["id"] for row in rows if row["nested_struct"] is None], [6])


def main() -> None:
    binary, folder = sys.argv[1:]
    checks = [check_birdstrikes, check_airports, check_penguins, check_quotes, check_scalars]
    checks += [check_naip, check_tiny_pages, check_impala]
    with tempfile.TemporaryDirectory() as store:
        for check in checks:
            check(Files(binary, Path(folder), store))
    print(f"The totals of {len(checks)} public files match.")


if __name__ == "__main__":
    main()
