"""The lists of kinds and of forms are whole, and a price imports only the kinds that it uses."""

import subprocess
import sys
from importlib import import_module
from pkgutil import iter_modules

from factdb import ops
from factdb.ops.forms import FORMS
from factdb.ops.kinds import KINDS
from factdb.ops.operation import FitForm, Operation
from factdb.ops.stage import Unshaped


def defined():
    modules = (import_module(f"factdb.ops.{each.name}") for each in iter_modules(ops.__path__))
    return [value for module in modules for value in vars(module).values()]


def test_every_kind_is_listed():
    kinds = {each for each in defined() if each in Operation.__subclasses__()}
    assert kinds - {Unshaped} == set(KINDS.values())


def test_every_form_is_listed():
    assert {each for each in defined() if isinstance(each, FitForm)} == set(FORMS.values())


def test_a_price_does_not_import_every_kind():
    code = "import sys, factdb.cli.price; sys.exit('factdb.ops.kinds' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
