"""The kinds of operation, by the names that program files and their schema give them."""

from factdb.ops.attention import AttentionOp
from factdb.ops.boundary import BoundaryOp
from factdb.ops.collective import CollectiveOp
from factdb.ops.convolution import ConvOp
from factdb.ops.experts import ExpertsOp
from factdb.ops.matmul import MatmulOp
from factdb.ops.norms import NormsOp
from factdb.ops.operation import Operation
from factdb.ops.recurrence import RecurrenceOp
from factdb.ops.runtime import HostOp
from factdb.ops.sparse_attention import IndexerOp, SparseAttentionOp
from factdb.ops.training import TrainingOp
from factdb.ops.vector import ElementwiseOp, NormOp, ReduceOp, SoftmaxOp

_LISTED: tuple[type[Operation], ...] = (
    AttentionOp,
    BoundaryOp,
    CollectiveOp,
    ConvOp,
    ElementwiseOp,
    ExpertsOp,
    HostOp,
    IndexerOp,
    MatmulOp,
    NormOp,
    NormsOp,
    RecurrenceOp,
    ReduceOp,
    SoftmaxOp,
    SparseAttentionOp,
    TrainingOp,
)
KINDS = {kind.op: kind for kind in _LISTED}
