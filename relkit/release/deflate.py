"""One deflate stream, compressed on all cores. Its bytes do not depend on how many there are."""

from collections import deque
from concurrent.futures import Executor, Future

from zlib_ng import zlib_ng

from relkit.system.files import KIB, MIB
from relkit.system.parallel import cores

BLOCK = MIB
# On executables this is as small as level 6 with the usual memory level, and an eighth faster.
_LEVEL, _MEMORY_LEVEL = 5, 7
_WINDOW = 32 * KIB
_MOST_BLOCKS_IN_MEMORY = 64


class ParallelDeflate:
    """Acts as zlib's compressobj does, for raw deflate.

    Each block is primed with the end of the one before and ends on a byte boundary, so that the blocks
    join into a single stream.
    """

    def __init__(self, pool: Executor) -> None:
        self._pool = pool
        self._most_pending = min(4 * cores(), _MOST_BLOCKS_IN_MEMORY)
        self._pending: deque[Future[bytes]] = deque()
        self._waiting = bytearray()
        self._history = b""

    def compress(self, data: bytes, /) -> bytes:
        self._waiting += data
        while len(self._waiting) >= BLOCK:
            block = self._waiting[:BLOCK]
            del self._waiting[:BLOCK]
            self._pending.append(self._pool.submit(_deflate, block, self._history, zlib_ng.Z_SYNC_FLUSH))
            self._history = bytes(block[-_WINDOW:])
        surplus = len(self._pending) - self._most_pending
        return b"".join(self._pending.popleft().result() for _ in range(surplus))

    def flush(self) -> bytes:
        last = _deflate(self._waiting, self._history, zlib_ng.Z_FINISH)
        return b"".join([*(block.result() for block in self._pending), last])


def _deflate(block: bytearray, history: bytes, ending: int) -> bytes:
    compressor = zlib_ng.compressobj(
        _LEVEL, zlib_ng.DEFLATED, -zlib_ng.MAX_WBITS, _MEMORY_LEVEL, zdict=history
    )
    return compressor.compress(block) + compressor.flush(ending)
