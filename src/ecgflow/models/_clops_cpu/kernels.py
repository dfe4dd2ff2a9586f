"""CPU kernels for blocks of convolution (7 taps, stride 3), batch norm, ReLU, pooling, dropout.

With so few channels, torch spends its time between operations. Here a batch is interleaved: in an
array of P rows by channels by columns, row r holds positions r, r + P, r + 2P and so on, each with
the whole batch side by side. A stride then skips rows, a convolution is one matrix product for each
output row, and every other loop is long and contiguous. A convolution's input repeats its first
rows at the end, one position on. Positions past the signal's end hold junk that no result reads.
"""

from typing import Any

import numpy as np

from ecgflow.kernels import njit
from ecgflow.models._clops_cpu.matmul import COLUMNS, add_product, add_row_products

TAPS, STRIDE = 7, 3
MOMENTUM, EPSILON = 0.1, 1e-5
_REPEATED = TAPS - STRIDE
_ZERO = np.float32(0)
_kernel: Any = njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})


@_kernel
def _padded(columns: int) -> int:
    return -(-columns // COLUMNS) * COLUMNS


@_kernel
def interleave(frames: np.ndarray, rows: int) -> np.ndarray:
    batch, length = frames.shape
    positions = -(-length // rows)
    out = np.zeros((rows + _REPEATED, 1, _padded(positions * batch)), np.float32)
    for position in range(positions):
        start = position * rows
        for row in range(min(rows + _REPEATED, length - start)):
            column, target = frames[:, start + row], out[row, 0, position * batch :]
            for example in range(batch):
                target[example] = column[example]
    return out


@_kernel
def _window(x: np.ndarray, row: int) -> np.ndarray:
    """What a row of the convolution reads, as (taps, channels) by columns."""
    return x[STRIDE * row : STRIDE * row + TAPS].reshape(-1, x.shape[2])


@_kernel
def convolve(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`weight` is outputs by (taps, inputs)."""
    z = np.zeros(((len(x) - _REPEATED) // STRIDE, len(weight), x.shape[2]), np.float32)
    for row in range(len(z)):
        add_product(z[row], weight, _window(x, row))
    return z


@_kernel
def _filled(row: int, rows: int, length: int, batch: int) -> int:
    """How many of a row's columns lie within a signal of that length."""
    return (length - row + rows - 1) // rows * batch


@_kernel
def moments(
    z: np.ndarray, length: int, batch: int, running_mean: np.ndarray, running_var: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean and variance over the batch, which also move the running ones."""
    mean, variance, count = np.empty_like(running_mean), np.empty_like(running_var), length * batch
    for channel in range(len(mean)):
        # Summing about one of the values keeps the precision when the offset is large.
        origin, total, squares = z[0, channel, 0], 0.0, 0.0
        for row in range(len(z)):
            values, row_total, row_squares = z[row, channel], _ZERO, _ZERO
            for i in range(_filled(row, len(z), length, batch)):
                row_total += values[i] - origin
                row_squares += (values[i] - origin) * (values[i] - origin)
            total, squares = total + float(row_total), squares + float(row_squares)
        mean[channel] = origin + total / count
        variance[channel] = max(squares / count - (total / count) ** 2, 0.0)
        running_mean[channel] += MOMENTUM * (mean[channel] - running_mean[channel])
        unbiased = variance[channel] * count / (count - 1)
        running_var[channel] += MOMENTUM * (unbiased - running_var[channel])
    return mean, variance


@_kernel
def activate(
    z: np.ndarray, mean: np.ndarray, variance: np.ndarray, scale: np.ndarray, shift: np.ndarray
) -> np.ndarray:
    """Normalise, rectify and pool; `drop` fills the repeated rows."""
    y = np.empty((len(z) // 2 + _REPEATED, z.shape[1], z.shape[2]), np.float32)
    for channel in range(len(mean)):
        gain = np.float32(scale[channel] / np.sqrt(variance[channel] + EPSILON))
        offset = shift[channel] - gain * mean[channel]
        for row in range(len(z) // 2):
            even, odd, pooled = z[2 * row, channel], z[2 * row + 1, channel], y[row, channel]
            for i in range(len(pooled)):
                larger = gain * even[i] if gain * even[i] > gain * odd[i] else gain * odd[i]
                pooled[i] = larger + offset if larger + offset > _ZERO else _ZERO
    return y


@_kernel
def drop(y: np.ndarray, batch: int, rate: float, seed: int) -> np.ndarray:
    """A copy with dropout. A hash of each index decides, since that vectorises."""
    out, rows, word = np.empty_like(y), len(y) - _REPEATED, np.uint32
    source, target = y[:rows].reshape(-1), out[:rows].reshape(-1)
    least, gain = word(rate * 2**32), np.float32(1 / (1 - rate))
    for i in range(len(source)):
        bits = word(word(word(i) * word(0x9E3779B1)) ^ word(seed))
        bits = word(word(bits ^ (bits >> word(16))) * word(0x7FEB352D))
        bits = word(word(bits ^ (bits >> word(15))) * word(0x846CA68B))
        target[i] = source[i] * (gain if bits >= least else _ZERO)
    for row in range(_REPEATED):
        for channel in range(y.shape[1]):
            later, repeated = out[row, channel, batch:], out[rows + row, channel]
            for i in range(len(later)):
                repeated[i] = later[i]
            repeated[len(later) :] = 0
    return out


@_kernel
def activation_gradients(
    dy: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    scale: np.ndarray,
    length: int,
    batch: int,
    rate: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the gradient of a block's output `y`, those of `z`, the scale and the shift."""
    dz, d_scale, d_shift = np.empty_like(z), np.empty_like(scale), np.empty_like(scale)
    for channel in range(len(mean)):
        centre, precision = mean[channel], 1 / np.sqrt(variance[channel] + EPSILON)
        gain, kept = np.float32(scale[channel] * precision), np.float32(1 / (1 - rate))
        total, product = _ZERO, _ZERO
        for row in range(len(z)):
            # Pooling passed on the larger of two rows, and the even one of equals.
            values, other, slope = z[row, channel], z[row ^ 1, channel], dz[row, channel]
            above, output, wins_ties = dy[row // 2, channel], y[row // 2, channel], row % 2 == 0
            for i in range(len(slope)):
                own, rival, passed = gain * values[i], gain * other[i], above[i] * kept
                chosen = ((own > rival) | ((own == rival) & wins_ties)) & (output[i] > _ZERO)
                slope[i] = passed if chosen else _ZERO
            for i in range(len(slope)):
                total += slope[i]
                product += slope[i] * (values[i] - centre)
        d_scale[channel], d_shift[channel] = product * precision, total
        level = np.float32(total / (length * batch))
        tilt = np.float32(product * precision**2 / (length * batch))
        for row in range(len(z)):
            values, slope = z[row, channel], dz[row, channel]
            for i in range(_filled(row, len(z), length, batch)):
                slope[i] = gain * (slope[i] - level - tilt * (values[i] - centre))
    return dz, d_scale, d_shift


@_kernel
def weight_gradient(dz: np.ndarray, x: np.ndarray) -> np.ndarray:
    """As torch holds it: outputs by inputs by taps."""
    total = np.zeros((dz.shape[1], TAPS * x.shape[1]), np.float32)
    for row in range(len(dz)):
        add_row_products(total, dz[row], _window(x, row))
    return total.reshape(len(total), TAPS, -1).transpose(0, 2, 1).copy()


@_kernel
def input_gradient(dz: np.ndarray, weight: np.ndarray, batch: int) -> np.ndarray:
    rows, channels = STRIDE * len(dz), weight.shape[1] // TAPS
    dx = np.zeros((rows + _REPEATED, channels, dz.shape[2]), np.float32)
    for row in range(len(dz)):
        add_product(_window(dx, row), weight.T, dz[row])
    for row in range(_REPEATED):
        for channel in range(channels):
            later, repeated = dx[row, channel, batch:], dx[rows + row, channel]
            for i in range(len(later)):
                later[i] += repeated[i]
    return dx


@_kernel
def dense(y: np.ndarray, weight: np.ndarray, bias: np.ndarray, batch: int) -> np.ndarray:
    """A rectified dense layer on a one-row `y`, as examples by units."""
    positions = weight.shape[1] // y.shape[1]
    features = np.zeros((weight.shape[1], _padded(batch)), np.float32)
    for feature in range(len(features)):
        values = y[0, feature // positions, feature % positions * batch :]
        for example in range(batch):
            features[feature, example] = values[example]
    sums = np.zeros((len(bias), _padded(batch)), np.float32)
    add_product(sums, weight, features)
    hidden = np.empty((batch, len(bias)), np.float32)
    for example in range(batch):
        for unit in range(len(bias)):
            hidden[example, unit] = max(sums[unit, example] + bias[unit], _ZERO)
    return hidden


@_kernel
def dense_gradients(
    above: np.ndarray, hidden: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the gradient of `dense`'s result `hidden`, those of `y`, the weight and the bias."""
    d_weight, d_bias = np.zeros_like(weight), np.zeros(len(weight), np.float32)
    batch, positions = len(above), weight.shape[1] // y.shape[1]
    rows = -(-batch // 4) * 4
    features = np.zeros((rows, weight.shape[1]), np.float32)
    d_sums, d_features = np.zeros((rows, len(weight)), np.float32), np.zeros_like(features)
    for example in range(batch):
        for unit in range(len(weight)):
            d_sums[example, unit] = above[example, unit] if hidden[example, unit] > 0 else _ZERO
            d_bias[unit] += d_sums[example, unit]
    add_product(d_features, d_sums, weight)
    dy = np.zeros_like(y)
    for feature in range(weight.shape[1]):
        channel, first = feature // positions, feature % positions * batch
        for example in range(batch):
            features[example, feature] = y[0, channel, first + example]
            dy[0, channel, first + example] = d_features[example, feature]
    add_product(d_weight, d_sums.T, features)
    return dy, d_weight, d_bias
