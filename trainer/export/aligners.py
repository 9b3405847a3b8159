"""The graphs that pair two signatures' steps. They have no weights, and are written directly."""

from functools import cache

import onnx.parser

from edge_agent.model.spec import Network
from edge_agent.pen.frontend import STRIDE
from edge_agent.pen.trace import MAX_FRAMES
from trainer.training.loss import COST_FLOOR
from trainer.training.networks import EMBEDDING, PLACE

# The network never sees this part of a pen's gap: trained with it, it does worse.
PLACE_POWER = 0.3
PLACE_FLOOR = 0.01  # (a tenth of a radius) squared: tracing a signature gains a forger little

# The path follows the looks alone. The operator takes a worse one where two sums tie exactly,
# so its costs get a fixed, tiny dither. The gap is the geometric mean, along the path, of the
# distance between looks times a power of the distance between places.
_WARPING = """
<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
align (float[n, {width}] first, float[m, {width}] second) => (float gap, int32[2, length] path)
<float base = {{{base}}}, float zero = {{0}}, float one = {{1}}, int64 top = {{0}},
 int64 bottom = {{1}}, float cells = {{{cells}}}, int64[2] square = {{{side}, {side}}},
 int64[2] origin = {{0, 0}}, float scramble = {{43758.547}}, float tiny = {{2e-4}},
 float[{width}] of_look = {{{of_look}}}, float[2, {width}] parts = {{{of_look}, {of_place}}},
 float[2] floors = {{{floors}}}, float[2] powers = {{{powers}}}>
{{
    looks = Mul (first, of_look)
    squares = Gemm <alpha = -2.0, transB = 1> (looks, second, base)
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

    rows = Gather (path, top)
    columns = Gather (path, bottom)
    ours = Gather (first, rows)
    theirs = Gather (second, columns)
    apart = Sub (ours, theirs)
    squared = Mul (apart, apart)
    along = Gemm <transB = 1> (squared, parts, floors)
    logarithms = Log (along)
    weighted = MatMul (logarithms, powers)
    mean = ReduceMean <keepdims = 0> (weighted)
    gap = Exp (mean)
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
def align_graph(network: Network, place_power: float = PLACE_POWER) -> bytes:
    def listed(*values: float) -> str:
        return ", ".join(map(str, values))

    side = MAX_FRAMES // STRIDE
    text = (_WARPING if network is Network.PEN else _NEAREST).format(
        base=2 + COST_FLOOR,
        side=side,
        cells=side * side,
        width=EMBEDDING + PLACE,
        of_look=listed(*[1] * EMBEDDING, *[0] * PLACE),
        of_place=listed(*[0] * EMBEDDING, *[1] * PLACE),
        floors=listed(COST_FLOOR, PLACE_FLOOR),
        powers=listed(0.5, place_power / 2),
    )
    return bytes(onnx.parser.parse_model(text).SerializeToString())
