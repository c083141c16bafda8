"""Programs kept on disk, so that a later process neither traces nor compiles them again."""

import hashlib
import uuid
import zlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, partial, wraps
from importlib.metadata import version
from pathlib import Path

import jax
import platformdirs

from irt.models.family import Array

_CACHE = platformdirs.user_cache_path("vertiscale")
# XLA uses only half of an AVX-512 register unless it is told otherwise.
_WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}

# The programs are short and their results are needed at once, so handing them to a thread only adds delay.
jax.config.update("jax_cpu_enable_async_dispatch", False)
if jax.config.values["jax_compilation_cache_dir"] is None:
    jax.config.update("jax_compilation_cache_dir", str(_CACHE / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # With a size limit JAX also locks the cache, so that no process reads a half-written entry.
    jax.config.update("jax_compilation_cache_max_size", 2**29)


def compiled(function: Callable[..., Array]) -> Callable[..., Array]:
    """Like jax.jit with a static first argument. JAX's own cache saves the compiling, but not the tracing."""

    @partial(jax.jit, static_argnums=0, compiler_options=_WIDE_VECTORS)
    @wraps(function)
    def call(static: Hashable, *arguments: Array) -> Array:
        leaves, tree = jax.tree.flatten(arguments)
        shapes = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves]
        key = repr((_code(), jax.default_backend(), function.__name__, static, tree, shapes))
        path = _CACHE / "traces" / hashlib.sha256(key.encode()).hexdigest()
        if not jax.config.values["jax_enable_compilation_cache"]:
            return function(static, *arguments)
        with suppress(OSError, zlib.error):  # zlib's checksum finds a damaged file, which is then replaced.
            return jax.export.deserialize(bytearray(zlib.decompress(path.read_bytes()))).call(*leaves)
        flat = jax.jit(lambda *leaves: function(static, *jax.tree.unflatten(tree, leaves)))
        traced = jax.export.export(flat)(*shapes).serialize()
        with suppress(OSError):  # A cache that cannot be written only costs time.
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(uuid.uuid4().hex)
            draft.write_bytes(zlib.compress(traced))
            draft.replace(path)
        return jax.export.deserialize(traced).call(*leaves)

    return call


@cache
def _code() -> str:
    """Changes with any code that a trace could depend on."""
    package = Path(__file__).parents[1]
    paths = sorted([*package.glob("inference/*.py"), *package.glob("models/*.py")])
    sources = map(Path.read_bytes, paths)
    return f"{hashlib.sha256(b''.join(sources)).hexdigest()} {jax.__version__} {version('numpyro')}"
