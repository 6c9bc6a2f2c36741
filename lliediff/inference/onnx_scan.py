"""The selective scan in standard ONNX operators. `ops/scan/reference.py` has the same mathematics in PyTorch."""

# mypy: ignore-errors
# The functions below are compiled to ONNX, not run, and their types are ONNX Script's.
from onnxscript import FLOAT, graph, script
from onnxscript import opset18 as op

OPSET = 18


@script()
def _scan_in_order(rates: FLOAT, start: FLOAT, steps: FLOAT, pushes: FLOAT, b: FLOAT, c: FLOAT) -> FLOAT:
    """All directions advance together. Sequences are (length, batch, directions, ...)."""

    @graph()
    def advance(state, step, push, b_t, c_t):
        new_state = op.Exp(step * rates) * state + b_t * push
        output = op.MatMul(c_t, new_state)
        return new_state, output

    _last, outputs = op.Scan(start, steps, pushes, b, c, body=advance, num_scan_inputs=4)
    return outputs


def selective_scan(x, coefficients, step_weight, step_bias, rates, gates, skip, order, keep_states):
    """The translation of `lliediff::selective_scan`. Its second result only serves gradients."""
    directions, rank, channels = step_weight.shape
    states = rates.shape[1]
    # Row `position · directions + direction` of a flattened (length, directions) table, for each step of each path.
    visits = op.Transpose(order)
    rows = op.Add(op.Mul(visits, op.Constant(value_int=directions)), op.Constant(value_ints=list(range(directions))))
    flat = op.Reshape(coefficients, [0, -1, rank + 2 * states])
    visited = op.Transpose(op.Gather(flat, rows, axis=1), perm=[1, 0, 2, 3])
    low_rank, b, c = (
        op.Slice(op.Unsqueeze(visited, [3]), [first], [last], [4])
        for first, last in ((0, rank), (rank, rank + states), (rank + states, rank + 2 * states))
    )
    steps = op.Softplus(op.Add(op.MatMul(low_rank, step_weight), op.Unsqueeze(step_bias, [1])))
    pushes = op.Mul(steps, op.Unsqueeze(op.Transpose(op.Gather(x, visits, axis=1), perm=[1, 0, 2, 3]), [3]))
    start = op.ConstantOfShape(op.Concat(op.Shape(x, end=1), op.Shape(rates), axis=0))
    outputs = _scan_in_order(rates, start, steps, pushes, op.Transpose(b, perm=[0, 1, 2, 4, 3]), c)
    gated = op.Reshape(op.Transpose(op.Mul(op.Squeeze(outputs, [3]), gates), perm=[1, 0, 2, 3]), [0, -1, channels])
    # Back to the pixels' own order, by the inverse of the permutation `rows`.
    rows = op.Reshape(rows, [-1])
    inverse = op.ScatterElements(
        rows, rows, op.Range(op.Constant(value_int=0), op.Size(rows), op.Constant(value_int=1))
    )
    by_pixel = op.Reshape(op.Gather(gated, inverse, axis=1), [0, -1, directions, channels])
    return op.Add(op.Mul(skip, x), op.ReduceSum(by_pixel, [2], keepdims=0)), op.Identity(start)
