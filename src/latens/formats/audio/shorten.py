"""The shorten decoder, for the speech corpora that come as compressed SPHERE.

libsndfile has none, and FFmpeg's refuses mu-law, which is what telephone corpora hold. A shorten
stream is a series of commands. Most give one block of one channel, as a linear predictor and the
Rice-coded errors of its predictions.
"""

import functools
import io
from collections import deque
from collections.abc import Iterator
from enum import IntEnum

import numpy as np
import soundfile

from latens.core.arrays import Ints
from latens.core.jit import kernel
from latens.formats.audio.stream import Samples, UnreadableError, damaged


class _Command(IntEnum):
    DIFF0 = 0
    DIFF1 = 1
    DIFF2 = 2
    DIFF3 = 3
    QUIT = 4
    BLOCK_SIZE = 5
    BIT_SHIFT = 6
    LPC = 7
    ZERO = 8
    VERBATIM = 9


MAGIC = b"ajkg"
_PCM16_TYPES = (3, 5)
_ULAW_ZERO_LAST, _ULAW_ZERO_INSIDE = 0, 8  # two sample types, which rank -0 differently
_NEGATIVE_ZERO = 0x7F
_POLYNOMIALS = [np.array(taps, np.int64) for taps in ([], [1], [2, -1], [3, -3, 1])]
_LPC_FRACTION_BITS = 5
_MAX_SETTING = 1 << 16
_MAX_BIT_SHIFT = 16
_MAX_CHANNELS, _MAX_MEMORY = 64, 1024  # The second counts predictor taps, and blocks in a mean.
_BROKEN = "its shorten stream breaks off"


def decode_shorten(data: bytes, n_channels: int, first: int) -> Iterator[Samples]:
    """Yield (frames, channels) blocks from frame `first`. The format has no way to seek."""
    decoder = _Decoder(data, n_channels)
    while (block := decoder.next_block()) is not None:
        if first < len(block):
            yield block[first:]
        first = max(first - len(block), 0)


class _Bits:
    """Reads Rice codes: a high part in unary, then a fixed number of low bits."""

    def __init__(self, data: bytes, offset: int) -> None:
        self.data = np.frombuffer(data, np.uint8)
        self.position = 8 * offset

    def codes(self, count: int, n_low_bits: int) -> Ints:
        if count > _MAX_SETTING or n_low_bits > 32:
            raise damaged(_BROKEN)
        values = np.empty(count, np.int64)
        self.position = _read_rice(self.data, self.position, n_low_bits, values)
        if self.position < 0:
            raise damaged(_BROKEN)
        return values

    def unsigned(self, n_low_bits: int) -> int:
        return int(self.codes(1, n_low_bits)[0])

    def signed(self, count: int, n_low_bits: int) -> Ints:
        folded = self.codes(count, n_low_bits + 1)
        return (folded >> 1) ^ -(folded & 1)

    def setting(self) -> int:
        value = self.unsigned(self.unsigned(2))
        if value > _MAX_SETTING:
            raise damaged(_BROKEN)
        return value


class _Decoder:
    """The state that one block leaves for the next."""

    def __init__(self, data: bytes, n_channels: int) -> None:
        if not data.startswith(MAGIC):
            raise damaged(_BROKEN)
        self.version = int.from_bytes(data[4:5])
        self.bits = _Bits(data, 5)
        settings = [self.bits.setting() for _ in range(6)]
        self.sample_type, stated_channels, self.block_size, max_order, n_means, n_skipped = settings
        known_types = (*_PCM16_TYPES, _ULAW_ZERO_LAST, _ULAW_ZERO_INSIDE)
        if self.version not in (1, 2) or self.sample_type not in known_types:
            raise UnreadableError(
                f"has a shorten stream that latens does not read (version {self.version}, sample "
                f"type {self.sample_type}). Convert it to WAV with sph2pipe."
            )
        if stated_channels != n_channels:
            raise damaged("its header and its shorten stream differ on the number of channels")
        if n_channels > _MAX_CHANNELS or max(max_order, n_means) > _MAX_MEMORY:
            raise damaged(
                f"its shorten stream claims over {_MAX_CHANNELS} channels, "
                f"or a predictor or a mean over {_MAX_MEMORY} long"
            )
        self.bits.codes(n_skipped, 7)
        self.bit_shift = 0
        self.histories = np.zeros((n_channels, max(max_order, 3)), np.int64)
        self.means = [deque([0] * n_means, n_means) for _ in range(n_channels)]

    def next_block(self) -> Samples | None:
        """The next (frames, channels) block, or None at the end."""
        columns: list[Samples] = []
        while len(columns) < len(self.histories):
            command = self.bits.unsigned(2)
            if command == _Command.QUIT:
                return None
            if command == _Command.BLOCK_SIZE and not columns:
                self.block_size = self.bits.setting()
            elif command == _Command.BIT_SHIFT:
                self.bit_shift = min(self.bits.unsigned(2), _MAX_BIT_SHIFT)
            elif command == _Command.VERBATIM:
                self.bits.codes(self.bits.unsigned(5), 8)
            else:
                columns.append(self._to_samples(self._channel_block(command, len(columns))))
        return np.column_stack(columns)

    def _channel_block(self, command: int, channel: int) -> Ints:
        history, means = self.histories[channel], self.means[channel]
        if self.block_size == 0:
            raise damaged(_BROKEN)
        values = np.concatenate([history, np.zeros(self.block_size, np.int64)])
        block = values[len(history) :]
        # Version 2 keeps its running means at full scale, so that they outlast a change of shift.
        mean_shift = self.bit_shift if self.version == 2 else 0
        if command != _Command.ZERO:
            n_low_bits = self.bits.unsigned(3)
            taps, rounding, n_fraction_bits = self._predictor(command, len(history))
            block[:] = self.bits.signed(self.block_size, n_low_bits)
            centred = command in (_Command.DIFF0, _Command.LPC) and len(means) > 0
            mean = self._average(sum(means), len(means)) >> mean_shift if centred else 0
            _add_predictions(values, len(history), taps, mean, rounding, n_fraction_bits)
        means.append(self._average(int(block.sum()), len(block)) << mean_shift)
        history[:] = values[-len(history) :]
        return block

    def _predictor(self, command: int, max_order: int) -> tuple[Ints, int, int]:
        """Fixed-point taps, the constant added before rounding down, and the fraction bits."""
        if command <= _Command.DIFF3:
            return _POLYNOMIALS[command], 0, 0
        if command != _Command.LPC or (order := self.bits.unsigned(2)) > max_order:
            raise damaged(_BROKEN)
        rounding = 1 << _LPC_FRACTION_BITS if self.version == 2 else 0
        return self.bits.signed(order, _LPC_FRACTION_BITS), rounding, _LPC_FRACTION_BITS

    def _average(self, total: int, count: int) -> int:
        """The encoder's integer mean, whose division rounds towards zero."""
        return int((total + (count // 2 if self.version == 2 else 0)) / count)

    def _to_samples(self, block: Ints) -> Samples:
        is_pcm = self.sample_type in _PCM16_TYPES
        limit = 32768 >> self.bit_shift if is_pcm else 128
        # The format has no checksum, but damage soon sends the predictor out of range.
        if block.min() < -limit or block.max() >= limit:
            raise damaged("its shorten stream decodes to impossible samples")
        if is_pcm:
            return np.divide(block, limit, dtype=np.float32)
        return _ulaw_by_rank(self.sample_type, self.bit_shift)[block + 128]


@functools.cache
def _ulaw_by_rank(sample_type: int, bit_shift: int) -> Samples:
    """The samples of ranks -128 to 127.

    Mu-law is predicted as ranks counted outwards from zero. Under a bit shift, the codes that
    linear audio with that many empty low bits can give come first, and the others follow.
    """
    magnitudes = np.abs(_from_ulaw(bytes(range(255, 127, -1)))) * 32768
    steps = 8 << (np.arange(128) >> 4)
    lowest = magnitudes - steps / 2
    grid = 8 << bit_shift
    reachable = np.ceil(lowest / grid) * grid < lowest + steps
    near, far = np.flatnonzero(reachable).tolist(), np.flatnonzero(~reachable).tolist()
    positive = [0xFF - step for step in near + far]
    # Full scale, which is on every grid, exists only on the negative side.
    near_below, far_below = sorted({*near, 127} - {0}), sorted({*far} - {127})
    zero_inside = sample_type == _ULAW_ZERO_INSIDE
    below = [0, *near_below, *far_below] if zero_inside else [*near_below, 0, *far_below]
    negative = [_NEGATIVE_ZERO - step for step in below]
    return _from_ulaw(bytes(negative[::-1] + positive))


def _from_ulaw(codes: bytes) -> Samples:
    layout = {"format": "RAW", "subtype": "ULAW", "samplerate": 8000, "channels": 1}
    return soundfile.read(io.BytesIO(codes), dtype="float32", **layout)[0]


@kernel
def _read_rice(data: Ints, position: int, n_low_bits: int, values: Ints) -> int:
    """Fill `values`, and return the new bit position, or -1 if the data runs out."""
    n_bits = 8 * len(data)
    for index in range(len(values)):
        value = 0
        while position < n_bits and not (data[position >> 3] >> (7 - (position & 7))) & 1:
            value += 1
            position += 1
        position += 1
        if position + n_low_bits > n_bits:
            return -1
        for _ in range(n_low_bits):
            value = 2 * value + ((data[position >> 3] >> (7 - (position & 7))) & 1)
            position += 1
        values[index] = value
    return position


@kernel
def _add_predictions(
    values: Ints, n_history: int, taps: Ints, mean: int, rounding: int, n_fraction_bits: int
) -> None:
    """Overwrite the prediction errors in ``values[n_history:]`` with the samples."""
    for index in range(n_history, len(values)):
        total = rounding
        for lag in range(len(taps)):
            total += taps[lag] * (values[index - 1 - lag] - mean)
        values[index] += mean + (total >> n_fraction_bits)
