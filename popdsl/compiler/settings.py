"""Sets JAX up. It is apart from the package, so that what only builds graphs starts without JAX."""

import jax

from popdsl.compiler.cache import keep_compiled_programs

# Normalisers and sums need double precision, in a caller's own `jit` too.
jax.config.update("jax_enable_x64", True)
keep_compiled_programs()
