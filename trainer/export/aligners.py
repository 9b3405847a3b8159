"""The graphs that pair two signatures' steps. They have no weights, and are written directly."""

from functools import cache

import onnx.parser

from edge_agent.model.spec import Network
from edge_agent.pen.frontend import STRIDE
from edge_agent.pen.trace import MAX_FRAMES
from trainer.training.loss import COST_FLOOR

# The operator takes a worse path where two sums tie exactly, so it gets costs with a fixed,
# tiny dither. The gap is read from the true costs.
_WARPING = """
<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
align (float[n, width] first, float[m, width] second) => (float gap, int32[2, length] path)
<float base = {{{base}}}, float zero = {{0}}, float one = {{1}},
 float cells = {{{cells}}}, int64[2] square = {{{side}, {side}}}, int64[2] origin = {{0, 0}},
 float scramble = {{43758.547}}, float tiny = {{2e-4}}>
{{
    squares = Gemm <alpha = -2.0, transB = 1> (first, second, base)
    costs = Sqrt (squares)
    size = Shape (costs)

    count = Range (zero, cells, one)
    wave = Sin (count)
    angle = Mul (wave, scramble)
    noise = Sin (angle)
    flat = Mul (noise, tiny)
    field = Reshape (flat, square)
    dither = Slice (field, origin, size)
    dithered = Add (costs, dither)
    path = com.microsoft.DynamicTimeWarping (dithered)

    pairs = Transpose (path)
    indices = Cast <to = 7> (pairs)
    along = GatherND (costs, indices)
    gap = ReduceMean <keepdims = 0> (along)
}}
"""

# Every point of each picture is paired with its most similar point in the other.
_NEAREST = """
<ir_version: 10, opset_import: ["" : 18]>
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
    costs = Sqrt (along)
    gap = ReduceMean <keepdims = 0> (costs)
}}
"""


@cache
def align_graph(network: Network) -> bytes:
    side, text = MAX_FRAMES // STRIDE, _WARPING if network is Network.PEN else _NEAREST
    model = onnx.parser.parse_model(text.format(base=2 + COST_FLOOR, side=side, cells=side * side))
    return bytes(model.SerializeToString())
