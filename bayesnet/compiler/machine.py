"""Run a traced step over many runs at once, in Numba. It is compiled once for all models, and kept on disk.

Each instruction works on a block of runs that stays in the nearest cache. Numba's own exp, log and
power take one number at a time, and would be most of the work, so those are series that vectorise.
"""

import math

import numpy as np
from numba import njit

from bayesnet.compiler.instructions import Op

LANES = 64
_SMALLEST, _LARGEST = float(np.finfo(float).tiny), float(np.finfo(float).max)
_ROOT_HALF = int(np.float64(0.5**0.5).view(np.int64))
_LOG_2 = math.log(2)
_LOG_2_HIGH, _LOG_2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10  # the first has few bits
_ATANH = tuple(2 / k for k in range(21, 0, -2))
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


@_compiled
def _log(x: float) -> float:
    """Of a positive normal number, as 2^k m with m near 1."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _ROOT_HALF) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    s, total = (m - 1) / (m + 1), 0.0
    for coefficient in _ATANH:
        total = total * (s * s) + coefficient
    return k * _LOG_2 + s * total


@_compiled
def _exp(x: float) -> float:
    """For x below 709. Results below 1e-307 become zero."""
    k = np.floor(max(x, -708.0) * (1 / _LOG_2) + 0.5)
    r, total = x - k * _LOG_2_HIGH - k * _LOG_2_LOW, 0.0
    for coefficient in _EXP:
        total = total * r + coefficient
    return total * np.int64((np.int64(k) + 1023) << 52).view(np.float64) if x > -708 else 0.0


@_compiled
def _transcendental(op: int, out: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """Whatever the series do not cover is done again, the plain way."""
    unusual = False
    if op == Op.EXP:
        for i in range(LANES):
            out[i] = _exp(x[i])
            unusual |= not x[i] < 709
    else:
        for i in range(LANES):
            out[i] = _log(x[i])
            unusual |= not _SMALLEST <= x[i] <= _LARGEST
    if op == Op.POWER:
        for i in range(LANES):
            unusual |= not y[i] * out[i] < 709
            out[i] = _exp(y[i] * out[i])
    for i in range(LANES if unusual else 0):
        if op == Op.EXP:
            out[i] = out[i] if x[i] < 709 else np.exp(x[i])
        elif not _SMALLEST <= x[i] <= _LARGEST or (op == Op.POWER and not y[i] * _log(x[i]) < 709):
            out[i] = np.log(x[i]) if op == Op.LOG else x[i] ** y[i]


@_compiled
def _one_by_one(op: int, out: np.ndarray, x: np.ndarray, y: np.ndarray, pool: np.ndarray, row: int, count: int) -> None:
    for i in range(count):
        if i and x[i] == x[i - 1] and op != Op.MOD:  # as where it depends on time and constants alone
            out[i] = out[i - 1]
        elif op == Op.SIN:
            out[i] = np.sin(x[i])
        elif op == Op.COS:
            out[i] = np.cos(x[i])
        elif op == Op.TANH:
            out[i] = np.tanh(x[i])
        elif op == Op.MOD:
            out[i] = np.mod(x[i], y[i])
        elif op == Op.PICK:
            out[i] = pool[row + 1 + int(x[i])] if 0 <= x[i] < pool[row] else np.nan
        else:
            low, high = 0, int(pool[row])
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if pool[row + 1 + middle] < x[i] else (low, middle)
            out[i] = low


@_compiled
def run(
    code: np.ndarray,
    loop_start: int,
    pool: np.ndarray,
    timetable: np.ndarray,
    steady: np.ndarray,
    moving: np.ndarray,
    levels: np.ndarray,
    series: np.ndarray,
    first_step: int,
    slots: np.ndarray,
    first_run: int,
    last_run: int,
) -> None:
    """Advance `levels` in place. A step's slot is where `series` takes its values, or -1."""
    r, state = np.ones((code[:, 1].max() + 1, LANES)), np.ones((len(levels), LANES))
    for start in range(first_run, last_run, LANES):
        count = min(LANES, last_run - start)
        for cell in range(len(levels)):
            for i in range(LANES):
                state[cell, i] = levels[cell, start + min(i, count - 1)]
        for step in range(len(slots)):
            for line in range(loop_start if step else 0, len(code)):
                op, o, a, b, row = code[line, 0], code[line, 1], code[line, 2], code[line, 3], code[line, 5]
                if op == Op.MULTIPLY:
                    for i in range(LANES):
                        r[o, i] = r[a, i] * r[b, i]
                elif op == Op.ADD:
                    for i in range(LANES):
                        r[o, i] = r[a, i] + r[b, i]
                elif op == Op.SUBTRACT:
                    for i in range(LANES):
                        r[o, i] = r[a, i] - r[b, i]
                elif op == Op.DIVIDE:
                    for i in range(LANES):
                        r[o, i] = r[a, i] / r[b, i]
                elif op == Op.STATE:
                    for i in range(LANES):
                        r[o, i] = state[row, i]
                elif op == Op.KEEP:
                    for i in range(LANES):
                        state[row, i] = r[a, i]
                elif op == Op.MINIMUM:
                    for i in range(LANES):
                        r[o, i] = r[a, i] if (r[a, i] < r[b, i]) | (r[a, i] != r[a, i]) else r[b, i]
                elif op == Op.MAXIMUM:
                    for i in range(LANES):
                        r[o, i] = r[a, i] if (r[a, i] > r[b, i]) | (r[a, i] != r[a, i]) else r[b, i]
                elif op == Op.WHERE:
                    c = code[line, 4]
                    for i in range(LANES):
                        r[o, i] = r[b, i] if r[a, i] != 0 else r[c, i]
                elif Op.EQUAL <= op <= Op.NOT_EQUAL:
                    for i in range(LANES):
                        r[o, i] = (r[a, i] == r[b, i]) == (op == Op.EQUAL)
                elif Op.LESS <= op <= Op.LESS_EQUAL:
                    for i in range(LANES):
                        r[o, i] = (r[a, i] < r[b, i]) | ((r[a, i] == r[b, i]) & (op == Op.LESS_EQUAL))
                elif op == Op.ISNAN:
                    for i in range(LANES):
                        r[o, i] = r[a, i] != r[a, i]
                elif op == Op.ABS:
                    for i in range(LANES):
                        r[o, i] = abs(r[a, i])
                elif op == Op.SQRT:
                    for i in range(LANES):
                        r[o, i] = np.sqrt(r[a, i])
                elif op == Op.FLOOR:
                    for i in range(LANES):
                        r[o, i] = np.floor(r[a, i])
                elif Op.CONSTANT <= op <= Op.TIMED:
                    value = timetable[row, first_step + step] if op == Op.TIMED else pool[row]
                    for i in range(LANES):
                        r[o, i] = value
                elif op == Op.STEADY:
                    for i in range(LANES):
                        r[o, i] = steady[row, start + min(i, count - 1)]
                elif op == Op.MOVING:
                    for i in range(LANES):
                        r[o, i] = moving[row, step, start + min(i, count - 1)]
                elif op == Op.RECORD:
                    for i in range(count if slots[step] >= 0 else 0):
                        series[row, slots[step], start + i] = r[a, i]
                elif Op.POWER <= op <= Op.LOG:
                    _transcendental(op, r[o], r[a], r[b])
                else:
                    _one_by_one(op, r[o], r[a], r[b], pool, row, count)
        for cell in range(len(levels)):
            for i in range(count):
                levels[cell, start + i] = state[cell, i]
