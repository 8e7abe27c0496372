"""`calibrate` and the expected cost, on timings made from known parameters."""

import json
from hashlib import sha256
from itertools import product

import pytest
from pytest import approx
from support import datasheet
from timings import (
    SHAPES,
    all_reduce_s,
    all_reduces,
    gpu,
    matmul,
    matmul_s,
    matmuls,
    table,
)

import factdb
from factdb.ops.forms import FORMS
from factdb.ops.runtime import RuntimeForm
from factdb.pricing.stored_fits import read_fit_term

UNSEEN = (3000, 5000, 7000)
MATMUL = ("matmul", "--m", 3000, "--n", 5000, "--k", 7000)
ALL_REDUCE = ("collective", "--kind", "all_reduce", "--bytes", "100MB", "--ranks", 8)


@pytest.fixture
def lab(store):
    store.load(gpu())
    return store


def expected(store, machine="gpu", shape=UNSEEN, **keys):
    return factdb.price(factdb.Matmul(*shape), store.machine(machine), **keys).expected


def test_a_matmul_fit_recovers_the_parameters_that_made_its_timings(lab):
    (fit,) = lab.calibrate(table(matmuls())).fits
    truth = {"startup": 5e-6, "matrix_efficiency": 0.6, "dram_efficiency": 0.75}
    assert {name: fit.solution.values[name] for name in truth} == approx(truth, rel=0.05)
    # These timings barely tell the overlap from the passes over A and C.
    assert fit.solution.values["overlap"] == approx(3, rel=0.25)
    assert fit.solution.values["cache_saving"] == 0
    assert expected(lab).seconds == approx(matmul_s(*UNSEEN), rel=0.02)


def test_a_collective_fit_recovers_its_start_up_and_bandwidth(lab, run):
    (fit,) = lab.calibrate(table(all_reduces())).fits
    values = fit.solution.values
    assert (values["startup"], values["link_efficiency"]) == approx((20e-6, 0.8), rel=0.05)
    priced = run.json("price", *ALL_REDUCE, "--on", "gpu")
    assert priced["expected_s"] == approx(all_reduce_s(1e8), rel=0.03)


def test_an_engine_fit_predicts_settings_and_a_model_that_it_never_saw(lab):
    def work(model, batch, context):
        return factdb.workload("decode", model=model, batch=batch, context=context, cold=True)

    def seconds(*setting):
        """Memory at 70% of its peak, and 30 us for each of 32 layers."""
        return factdb.price(work(*setting), lab.machine("gpu")).floor_s / 0.7 + 32 * 30e-6

    settings = product(("llama-3.1-8b", "llama-2-7b"), (1, 2, 4, 8), (128, 2048, 4096))
    rows = [
        dict(zip(("model", "batch", "context"), each, strict=True))
        | {"workload": "decode", "seconds": seconds(*each)}
        for each in settings
    ]
    lab.calibrate(table(rows), machine="gpu")
    unseen = "mistral-7b-v0.1", 6, 3000
    priced = factdb.price(work(*unseen), lab.machine("gpu"))
    assert priced.expected_s == approx(seconds(*unseen), rel=0.03)


def test_the_source_records_the_data_its_range_and_the_error(lab, run):
    file = table(matmuls())
    lab.calibrate(file)
    found = run.json("price", *MATMUL, "--on", "gpu")["expected"]
    details = found["fits"][0]["source"]["details"]
    assert details["sha256"] == sha256(file.read_bytes()).hexdigest()
    assert (details["data"], details["rows"]) == ("timings.csv", 45)
    assert (details["m from"], details["m to"]) == (1, 16384)
    assert found["profile"] == "blas" and found["median_error"] < 0.02


def test_the_error_is_on_rows_that_the_fit_did_not_see(lab):
    # Only one row is bound by arithmetic, so without it nothing tells that efficiency.
    shapes = [(1, n, k) for n in (256, 1024, 4096, 16384) for k in (256, 1024, 4096, 16384)]
    (fit,) = lab.calibrate(table(matmuls(shapes=[*shapes, UNSEEN], matrix=0.2))).fits
    truth = matmul_s(*UNSEEN, matrix=0.2)
    assert fit.solution.held_out[-1] < 0.5 * truth < 0.8 * truth < expected(lab).seconds


def test_calibrating_leaves_the_floor_and_the_full_cost_alone(lab, run):
    before = run.json("price", *MATMUL, "--on", "gpu")
    lab.calibrate(table(matmuls()))
    after = run.json("price", *MATMUL, "--on", "gpu")
    assert before["expected_s"] is None
    assert (after["floor_s"], after["full_s"]) == (before["floor_s"], before["full_s"])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (matmuls(shapes=SHAPES[:10]), "10 distinct settings, and needs 6 more"),
        (matmuls(shapes=SHAPES[:5] * 20), "5 distinct settings"),
        (matmuls(shapes=[(m, 256, 256) for m in range(1, 30)]), "small and large work"),
        (all_reduces()[:4], "4 distinct settings"),
        ([*matmuls(), matmul("x", 1, 1, 1)], "line 47"),
        (matmuls("two words"), "not a profile"),
        ([row | {"dtype": "fp16"} for row in matmuls()], "needs roof.matrix.fp16"),
    ],
)
def test_data_that_cannot_be_fitted_is_refused_with_what_is_missing(lab, run, rows, cause):
    revision = lab.revision
    assert cause in run.refused("calibrate", table(rows))
    assert lab.revision == revision


def test_rows_that_beat_the_floor_are_left_out_and_counted(lab):
    found = lab.calibrate(table([*matmuls(), matmul(*UNSEEN, 1e-9, profile="blas")]))
    assert len(found.fits[0].group.measured) == 45
    assert "beat the floor" in found.warnings[0] and found.warnings[0].endswith(": 1.")


def test_recalibrating_replaces_the_fit_and_can_be_reverted(lab):
    lab.calibrate(table(matmuls()))
    first = expected(lab).seconds
    slower = table(matmuls(matrix=0.3))
    revision = lab.calibrate(slower).change.revision
    assert expected(lab).seconds == approx(matmul_s(*UNSEEN, matrix=0.3), rel=0.02)
    assert not [fact for fact in lab.machine("gpu").rivals if fact.term.startswith("sustained")]
    assert not lab.calibrate(slower).change.written
    lab.revert(revision)
    assert expected(lab).seconds == first


def test_datasheets_written_with_to_give_the_same_cost_once_loaded(lab, run):
    file, revision = table(matmuls()), lab.revision
    run("calibrate", file, "--to", "fits")
    run("calibrate", file, "--dry-run")
    assert lab.revision == revision
    lab.load("fits/gpu.toml")
    assert expected(lab).seconds == approx(matmul_s(*UNSEEN), rel=0.02)


def test_the_latest_profile_is_the_default_until_one_is_set(lab, run):
    lab.calibrate(table(matmuls("old", matrix=0.3)))
    lab.calibrate(table(matmuls("new")))
    assert expected(lab).profile == "new"
    assert expected(lab, profile="old").seconds == approx(matmul_s(*UNSEEN, matrix=0.3), rel=0.02)
    run("set", "gpu", "sustained.default", "true", "--profile", "old", "--source", "Our choice")
    assert expected(lab).profile == "old"
    lacking = expected(lab, profile="newer")
    assert lacking.seconds is None and "it has new, old" in lacking.reason


def test_like_borrows_efficiencies_says_so_and_claims_no_error(lab, run):
    lab.calibrate(table(matmuls()))
    facts = """
    "roof.matrix.bf16" = { value = "200 TFLOP/s", source = "v" }
    "dram.bandwidth" = { value = "2 TB/s", source = "v" }
    """
    lab.load(datasheet("twice", facts))
    assert run.json("price", *MATMUL, "--on", "twice")["expected_s"] is None
    priced = run.json("price", *MATMUL, "--on", "twice", "--like", "gpu")
    assert priced["expected_s"] == approx(matmul_s(*UNSEEN, matrix=1.2, dram=1.5), rel=0.02)
    assert any("borrows" in line and "gpu" in line for line in priced["assumes"])
    assert priced["expected"]["median_error"] is None


def test_a_variant_keeps_only_the_fits_whose_facts_it_keeps(run):
    def cost(work, machine):
        return run.json("price", *work, "--on", machine)["expected"]

    assert cost(MATMUL, "h800-sxm")["seconds"] == cost(MATMUL, "h100-sxm")["seconds"] > 0
    assert cost(ALL_REDUCE, "h100-sxm")["seconds"] > 0
    general = cost(ALL_REDUCE, "h800-sxm")
    assert [fit["fit"] for fit in general["fits"]] == ["cluster"]
    assert general["evidence"] == "another machine"


def test_correcting_a_peak_sets_the_fit_aside_but_assuming_one_does_not(lab):
    lab.calibrate(table(matmuls()))
    faster = lab.machine("gpu", assume={"roof.matrix.bf16": "200 TFLOP/s"})
    tried = factdb.price(factdb.Matmul(*UNSEEN), faster).expected_s
    assert tried == approx(matmul_s(*UNSEEN, matrix=1.2), rel=0.03)
    lab.set("gpu", "roof.matrix.bf16", "200 TFLOP/s", source="Errata")
    assert expected(lab).seconds is None and "roof.matrix.bf16" in expected(lab).reason


def test_achieved_rates_give_an_expected_cost_and_never_a_floor(store):
    facts = """
    "roof.matrix.bf16" = { value = "80 TFLOP/s", source = "m" }
    "dram.bandwidth" = { value = "900 GB/s", source = "m" }
    """
    store.load(datasheet("gpu", facts))
    store.calibrate(table(matmuls()))
    priced = factdb.price(factdb.Matmul(*UNSEEN), store.machine("gpu"))
    assert (priced.floor_s, priced.full_s) == (0, None)
    assert priced.expected_s == approx(matmul_s(*UNSEEN), rel=0.02)
    assert any("achieved rates" in line for line in priced.assumes)
    store.set("gpu", "dram.bandwidth", "1 TB/s", source="Datasheet")
    assert expected(store).seconds is None


def test_work_outside_the_calibrated_range_is_warned_of(lab, run):
    lab.calibrate(table([*matmuls(), *all_reduces()]))
    assert expected(lab).warnings == ()
    (warning,) = expected(lab, shape=(100_000, 5000, 7000)).warnings
    assert "outside its calibrated range (m 1 to 16,384, not 100,000)" in warning
    other = run("price", *ALL_REDUCE[:-1], 4, "--on", "gpu", "--json")
    assert "collective.all_reduce.8 stands in" in other.stderr
    assert json.loads(other.stdout)["expected"]["median_error"] is None


def test_a_fit_that_falls_below_the_floor_is_raised_to_it(lab):
    lab.load(gpu(more='"link.latency" = { value = "1 us", source = "v" }'))
    lab.calibrate(table(all_reduces()))
    work = factdb.workload("collective", kind="all_reduce", bytes=1024, ranks=8)
    priced = factdb.price(work, lab.machine("gpu", assume={"link.latency": "1 ms"}))
    assert priced.expected_s == priced.floor_s == approx(1e-3, rel=1e-3)
    assert any("raised" in line for line in priced.assumes)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("decode", {"model": "deepseek-v3", "context": 4096, "tp": 8}),
        ("decode", {"model": "deepseek-v3", "context": 4096, "dp": 32, "ep": 32, "batch": 2048}),
        ("decode", {"model": "llama-3.1-405b", "context": 4096, "tp": 8, "pp": 2, "batch": 8}),
        ("prefill", {"model": "llama-3.1-8b", "prompt": 131_072}),
        ("generate", {"model": "nemotron-h-56b", "prompt": 1024, "output": 128, "tp": 4}),
        ("serve", {"model": "mixtral-8x7b", "prompt": 1024, "output": 256, "tp": 2, "batch": 8}),
        ("train", {"model": "llama-3.1-8b", "context": 8192, "batch": 64, "dp": 64}),
    ],
)
@pytest.mark.parametrize("machine", ["dgx-h100", "dgx-b200"])
def test_models_that_were_never_measured_get_a_cost_above_the_floor_and_a_caveat(
    catalogue, machine, name, options
):
    priced = factdb.price(factdb.workload(name, **options), catalogue.machine(machine))
    assert priced.floor_s < priced.expected_s < 20 * priced.floor_s
    assert priced.expected.warnings or not priced.expected.evidence.startswith("same")


def test_a_decode_step_is_warned_of_where_only_tall_matmuls_were_measured(catalogue):
    work = factdb.workload("decode", model="llama-3.2-1b", context=128, batch=32)
    found = factdb.price(work, catalogue.machine("wormhole-n150")).expected
    assert found.median_error is None
    assert any("matmuls are outside their calibrated range" in line for line in found.warnings)


def test_a_fit_of_dense_models_warns_of_experts(catalogue):
    work = factdb.workload("generate", model="mixtral-8x7b", prompt=512, output=512, tp=4)
    (warning,) = factdb.price(work, catalogue.machine("h100-sxm")).expected.warnings
    assert "(no experts)" in warning


def test_a_decode_step_takes_the_fit_that_saw_a_model_like_its_own(catalogue):
    def fit(**options):
        work = factdb.workload("decode", context=2048, **options)
        return factdb.price(work, catalogue.machine("h100-sxm"), profile="vllm").expected.fits[0]

    # The serving runs are all of Llama 70B in fp8, and the static batches all in 16 bits.
    assert fit(model="llama-3.1-70b", dtype="fp8", tp=4).name == "serve"
    assert fit(model="llama-3.1-8b").name == "generate"


def test_every_fit_in_the_catalogue_is_small_and_within_physical_limits(catalogue):
    assert (
        max(len(form.parameters) for form in FORMS.values() if not isinstance(form, RuntimeForm))
        <= 8
    )
    fitted = [
        (parsed.parameter, fact.value)
        for machine in catalogue.machines()
        for term, fact in machine.chosen.items()
        if (parsed := read_fit_term(term))
    ]
    assert fitted and all(p.low * 0.999 <= value <= p.high * 1.001 for p, value in fitted)
    assert all(0 < value <= 1 for p, value in fitted if p.name.endswith("efficiency"))


@pytest.mark.parametrize(("machine", "family"), [("h200-sxm", "experts"), ("mi355x", "matmul")])
def test_a_checkpoint_in_blocks_takes_the_fit_of_those_blocks(catalogue, machine, family):
    work = factdb.workload("decode", model="deepseek-v3", context=64, tp=8)
    fits = factdb.price(work, catalogue.machine(machine)).expected.fits
    assert f"{family}.fp8-block" in {fit.name for fit in fits}
