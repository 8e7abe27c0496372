from pathlib import Path

import pytest

import factdb
from factdb.review.audit import audit
from factdb.search.compare import compare
from factdb.search.sweep_options import sweep
from factdb.workloads.named import workload

WORK = workload("decode", model="llama-3.1-8b", context=512, tp=2)
RESULTS = {
    "Price": (lambda s: factdb.price(WORK, s.machine("l4")), "tokens a second, per user"),
    "Audit": (lambda s: audit(WORK, s.machine("l4")), "factdb set l4 link.latency"),
    "Audit of all": (lambda s: audit(None, s.machines()), "<th>network</th>"),
    "Comparison": (lambda s: compare(WORK, map(s.machine, ("l4", "a10"))), ">a10</td>"),
    "Sweep": (
        lambda s: sweep("decode", s.machine("l4"), model="gpt2", context=8, batch="1..100"),
        "40 of 100 rows",
    ),
    "Validation": (lambda s: s.validate("t.csv"), "Of 1 timing, none beat the floor"),
    "Machine": (lambda s: s.machine("h100-sxm"), "<td>3.35 TB/s</td>"),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_shows_itself(catalogue, kind):
    Path("t.csv").write_text("machine,workload,m,n,k,seconds\nl4,matmul,8,8,8,1\n")
    make, said = RESULTS[kind]
    html = make(catalogue)._repr_html_()
    assert said in html


def test_users_text_is_escaped(store):
    store.set("l4", "power", "1 W", source=factdb.Source("<img src=x>", url="javascript:x"))
    html = store.machine("l4")._repr_html_()
    assert "&lt;img src=x&gt;" in html
    assert "javascript" not in html
