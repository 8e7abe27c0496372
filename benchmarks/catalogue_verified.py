"""Verifies the catalogue against a folder of its documents, and records the confirmed claims."""

import argparse
import tempfile
import textwrap
from datetime import date
from pathlib import Path

import factdb
from factdb.verification.outcomes import record_key

HEAD = "# The claims that `factdb verify` confirmed, each as a hash of its id and its locator.\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents", type=Path, help="the folder of cited documents")
    parser.add_argument("record", type=Path, help="the file to write")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = factdb.open(Path(scratch, "facts.db")).verify(documents=given.documents)
    confirmed = [each for each in found.claims if each.status == "confirmed"]
    keys = sorted(f'"{record_key(each.id, each.at)}",' for each in confirmed)
    lines = textwrap.fill(" ".join(keys), 100)
    record = f"{HEAD}date = {date.today()}\nconfirmed = [\n{lines}\n]\n"
    given.record.write_text(record, encoding="utf-8")
    print(found.counts)
    print("Documents:", len({each.document for each in confirmed}))
    print("Confirmed by their inputs:", sum(each.worked_out for each in confirmed))


if __name__ == "__main__":
    main()
