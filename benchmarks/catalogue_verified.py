"""Verifies the catalogue against a folder of its documents, and records the confirmed claims."""

import argparse
import tempfile
import textwrap
from datetime import date
from pathlib import Path

import factdb

HEAD = "# The ids of the catalogue's claims that `factdb verify` confirmed. The site shows them.\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents", type=Path, help="the folder of cited documents")
    parser.add_argument("record", type=Path, help="the file to write")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = factdb.open(Path(scratch, "facts.db")).verify(documents=given.documents)
    confirmed = [each for each in found.claims if each.status == "confirmed"]
    ids = textwrap.fill(" ".join(sorted(f'"{each.id}",' for each in confirmed)), 100)
    record = f"{HEAD}date = {date.today()}\nconfirmed = [\n{ids}\n]\n"
    given.record.write_text(record, encoding="utf-8")
    print(found.counts)
    print("Documents:", len({each.document for each in confirmed}))
    print("Confirmed by their inputs:", sum(each.worked_out for each in confirmed))


if __name__ == "__main__":
    main()
