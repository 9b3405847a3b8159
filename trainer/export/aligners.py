"""The graphs that compare signatures' steps. They have no weights, and are written directly.

Every step of each signature is paired with its most similar step in the other. The gap is the
mean distance of the pairs: for a pen, the geometric mean.
"""

from functools import cache

import onnx.parser

from edge_agent.release.spec import Network
from trainer.networks.loss import COST_FLOOR
from trainer.networks.networks import PEN_ROW

_HEAD = '<ir_version: 10, opset_import: ["" : 18]>'

_ALIGN = """
align (float[n, width] first, float[m, width] second) => (float gap, int64[2, length] path)
<float base = {{{base}}}, int64 zero = {{0}}, int64 one = {{1}}, int64[1] front = {{0}}>
{{
    squares = Gemm <alpha = -2.0, transB = 1> (first, second, base)
    across = ArgMin <axis = 1, keepdims = 0> (squares)
    down = ArgMin <axis = 0, keepdims = 0> (squares)
    height = Size (across)
    breadth = Size (down)
    each_row = Range (zero, height, one)
    each_column = Range (zero, breadth, one)
    rows = Concat <axis = 0> (each_row, down)
    columns = Concat <axis = 0> (across, each_column)
    top = Unsqueeze (rows, front)
    bottom = Unsqueeze (columns, front)
    path = Concat <axis = 0> (top, bottom)

    pairs = Transpose (path)
    along = GatherND (squares, pairs)
    distances = Sqrt (along)
    costs = {into} (distances)
    mean = ReduceMean <keepdims = 0> (costs)
    gap = {back} (mean)
}}
"""

# The same gaps for several references in one run, and with no paths, which cost the most.
_GAPS = """
gaps (float[r, n, width] references, float[m, width] query, float[r, pairs] shares)
    => (float[r] gaps)
<float base = {{{base}}}, float twice = {{-2}}, int64[1] one = {{1}}, int64[1] two = {{2}}>
{{
    turned = Transpose (query)
    likeness = MatMul (references, turned)
    across = ReduceMax <keepdims = 0> (likeness, two)
    down = ReduceMax <keepdims = 0> (likeness, one)
    best = Concat <axis = 1> (across, down)
    scaled = Mul (best, twice)
    along = Add (scaled, base)
    distances = Sqrt (along)
    costs = {into} (distances)
    weighted = Mul (costs, shares)
    mean = ReduceSum <keepdims = 0> (weighted, one)
    gaps = {back} (mean)
}}
"""


@cache
def pairing_graphs(network: Network) -> dict[str, bytes]:
    pen = network is Network.PEN
    row, into, back = (PEN_ROW, "Log", "Exp") if pen else (1, "Identity", "Identity")
    texts = {"align": _ALIGN, "gaps": _GAPS}
    return {
        name: onnx.parser.parse_model(
            _HEAD + text.format(base=2 * row + COST_FLOOR, into=into, back=back)
        ).SerializeToString()
        for name, text in texts.items()
    }
