"""The forms of fit, by family. Stored fits and calibration follow from here.

They are listed apart from the kinds, as every price reads its machine's fits and most kinds have
none: importing them all would slow each command.
"""

from factdb.ops import attention, cluster, collective, experts, first_token, matmul, noc, runtime
from factdb.ops.operation import FitForm

_LISTED: tuple[FitForm, ...] = (
    attention.FORM,
    collective.FORM,
    experts.FORM,
    matmul.FORM,
    cluster.FORM,
    collective.EXCHANGE,
    noc.FORM,
    first_token.FORM,
    *runtime.FORMS,
)
FORMS = {form.family: form for form in _LISTED}
