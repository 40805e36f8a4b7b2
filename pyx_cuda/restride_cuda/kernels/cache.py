"""Compiled kernels on disk. Whatever goes wrong here costs only a recompile."""

import os
import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

_DIGEST_BYTES = 32


def _path_of(key: bytes) -> Path:
    folder = os.environ.get("RESTRIDE_KERNEL_CACHE")
    if not folder:
        caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = os.path.join(caches, "restride", "kernels")
    return Path(folder, sha256(key).hexdigest())


def read(key: bytes) -> bytes | None:
    """What was written under this key, unless it is missing or damaged."""
    with suppress(OSError, RuntimeError):  # the latter: there is no home directory
        stored = _path_of(key).read_bytes()
        digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if sha256(key + content).digest() == digest:
            return content
    return None


def write(key: bytes, content: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    with suppress(OSError, RuntimeError):
        path = _path_of(key)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(sha256(key + content).digest() + content)
            draft.replace(path)
