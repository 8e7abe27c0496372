import csv
from hashlib import sha256

import pytest
from support import ROOT

import factdb
from factdb.datasheets.catalogue import bundled_sheets
from factdb.verification.outcomes import catalogue_record, outcomes, record_key
from factdb.verification.verify import verifiable_locators


@pytest.fixture(scope="module")
def machines(catalogue):
    return {machine.machine: machine for machine in catalogue.machines()}


def test_the_catalogue_passes_check(run):
    assert run.json("check")["machines"] >= 130


def test_every_figure_is_cited_or_is_an_assumption_with_its_reasoning():
    for sheet in bundled_sheets():
        for claim in (claim for claim in sheet.claims if claim.status != "unknown"):
            where = sheet.machine, claim.term
            if claim.source.kind == "assumption":
                assert claim.note, where
            elif claim.term.startswith("sustained."):
                assert {"sha256", "rows", "median_error"} <= dict(claim.source.details).keys(), (
                    where
                )
            else:
                assert claim.source.url.startswith(("https://", "http://")), where
                assert claim.locator, where


def test_every_machine_can_be_priced_and_has_a_word_on_every_core_term(machines):
    for machine in machines.values():
        assert any(f.is_declared and f.term.startswith("roof.") for f in machine.facts), machine
        memory = "sram" if machine.fact("dram.capacity").status == "unsupported" else "dram"
        assert all(
            machine.fact(f"{memory}.{figure}").is_declared for figure in ("bandwidth", "capacity")
        ), machine
        assert [
            gap.term for gap in factdb.audit(machine).undeclared if gap.status == "missing"
        ] == [], machine


@pytest.mark.parametrize(
    ("work", "least"),
    [
        (factdb.Matmul(4096, 4096, 4096), 30),
        (factdb.workload("collective", kind="all_reduce", bytes="1 GiB", ranks=8), 15),
    ],
)
def test_common_work_has_a_full_cost_on_common_machines(machines, work, least):
    prices = factdb.audit(work, list(machines.values())).prices
    whole = {each.machine for each in prices if each.full_s is not None}
    assert len(whole) >= least
    assert whole >= {"a100-sxm-80gb", "h100-sxm", "b200-sxm"}


def test_every_vendors_source_says_how_it_was_read(catalogue):
    sources = [each.source for each in catalogue.sources().sources]
    assert [each.title for each in sources if each.kind == "vendor" and not each.read] == []


def test_no_source_gives_a_memory_more_than_is_chosen(machines):
    """Otherwise a model that is said not to fit might."""
    for machine in machines.values():
        chosen = machine.fact("dram.capacity")
        rivals = (each for each in machine.rivals if each.term == chosen.term)
        stated = (f for f in rivals if f.machine == chosen.machine and not f.decided("rejected"))
        assert [f.printed for f in stated if (f.value or 0) > chosen.value] == [], machine


def test_variants_repeat_nothing(machines):
    for machine in (each for each in machines.values() if len(each.lineage) > 1):
        own, parent = machine.lineage[0], machines[machine.lineage[1].machine]
        stale = {fact.term for fact in machine.rivals if fact.lost.startswith("not inherited")}
        inherited = {
            (fact.term, fact.value, fact.source, fact.reason, fact.locator) for fact in parent.facts
        }
        mine = (
            fact for fact in machine.facts if fact.machine == own.machine and fact.term not in stale
        )
        assert [
            f.term for f in mine if (f.term, f.value, f.source, f.reason, f.locator) in inherited
        ] == [], machine


@pytest.mark.parametrize(
    ("name", "term", "value"),
    [
        ("a40", "roof.matrix.fp16", 149.7e12),
        ("b200-sxm", "roof.matrix.bf16", 2250e12),
        ("h800-sxm", "link.bandwidth", 200e9),
        ("dgx-h100", "network.bandwidth", 50e9),
        ("wormhole-n300", "dram.bandwidth", 288e9),
        ("wormhole-n150", "dram.capacity", 12 * 2**30),
        ("blackhole-p100", "dram.bandwidth", 448e9),
        ("blackhole-p150", "sites", 120),
        ("mi300x", "link.peer_bandwidth", 64e9),
        ("tpu-v5e", "dram.bandwidth", 819e9),
        ("h100-sxm", "cache.capacity", 52_428_800),
        ("rtx-pro-6000-server", "link.latency", None),
        ("tpu-v5p", "link.latency", None),
    ],
)
def test_figures_that_other_tables_get_wrong(machines, name, term, value):
    assert machines[name].fact(term).value == value


def test_the_edition_rises_whenever_the_seeds_change():
    files = sorted((ROOT / "seeds").glob("*/*.toml"))
    digest = sha256(
        "".join(file.read_text(encoding="utf-8") for file in files).encode()
    ).hexdigest()[:16]
    edition, *recorded = (ROOT / "seeds" / "EDITION").read_text().split()
    assert recorded == [digest], (
        f"the seeds changed: write '{int(edition) + 1} {digest}' in seeds/EDITION"
    )
    assert {file.stem for file in files} == {sheet.machine for sheet in bundled_sheets()}


def rows(file):
    with file.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def test_every_measured_machine_is_there(machines, evidence):
    named = {
        row["machine"]
        for file in (evidence / "measurements").glob("*.csv")
        for row in rows(file)
        if "machine" in row
    }
    assert len(named) > 10
    assert named <= machines.keys()


def test_each_claim_recorded_as_verified_is_still_in_the_catalogue(catalogue):
    """A claim whose figure or locator is corrected must be verified again."""
    _, confirmed = catalogue_record()
    assert confirmed
    locators = verifiable_locators(catalogue.machines())
    assert confirmed <= {record_key(id, locator) for id, locator in locators.items()}


def test_a_claim_that_is_cited_at_another_place_is_no_longer_verified(store):
    def recorded():
        return outcomes([store.machine("a100-sxm-80gb")], store.revision, None).recorded

    before = recorded()
    fact = store.machine("a100-sxm-80gb").fact("dram.bandwidth")
    store.set("a100-sxm-80gb", fact.term, fact.printed, source=fact.source, at="p. 999")
    assert before - recorded() == {fact.id}
