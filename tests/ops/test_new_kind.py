"""A kind of operation needs nothing but its own definition and its place in the lists."""

from typing import NamedTuple

import pytest
from pytest import approx
from support import datasheet

import factdb
from factdb.facts.keys import Bytes
from factdb.machine.resources import Amounts
from factdb.ops import forms, kinds
from factdb.ops.operation import FitForm, Operation, Parameter, efficiency


class CopyForm(FitForm):
    family = "copy"
    parameters = Parameter("startup", 1e-6, 0, 1, "Fixed cost."), efficiency("dram", 0.8, "Share.")


class CopyCost(NamedTuple):
    fit: dict
    memory_s: float

    def seconds(self, runtime):
        return self.fit["startup"] + self.memory_s / self.fit["dram_efficiency"]


class CopyShape(NamedTuple):
    bytes: Bytes


class Copy(CopyShape, Operation):
    op = "copy"
    form = CopyForm()

    def least(self, machine):
        return Amounts({factdb.Resource.Dram: 2 * self.bytes})

    def likely(self, estimator):
        _, memory_s = estimator.peak_times(self.least(estimator.machine))
        return [CopyCost(estimator.values(self.form, ()), memory_s)]


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setitem(kinds.KINDS, Copy.op, Copy)
    monkeypatch.setitem(forms.FORMS, Copy.form.family, Copy.form)


def test_it_is_read_priced_explained_audited_and_its_fit_is_stored(store):
    facts = """
    "dram.bandwidth" = { value = "1 GB/s", source = "v" }
    "sustained.lab.copy.startup" = { value = "1 ms", source = "m" }
    "sustained.lab.copy.dram_efficiency" = { value = 0.5, source = "m" }
    """
    store.load(datasheet("chip", facts))
    program = factdb.Program([{"name": "s", "operations": [{"op": "copy", "bytes": "1 MB"}]}])
    priced = factdb.price(program, store.machine("chip"))
    assert (priced.floor_s, priced.expected_s) == approx((2e-3, 1e-3 + 2e-3 / 0.5))
    assert "copy" in [step.quantity for step in factdb.explain(priced)[0]]
    assert [gap.term for gap in factdb.audit(program, priced.on).undeclared] == ["overhead.launch"]
    assert factdb.Program.from_dict(priced.program.to_dict()) == priced.program
