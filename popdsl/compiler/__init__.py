"""From a model to normalised JAX densities and draws."""

import jax

from popdsl.compiler.cache import keep_compiled_programs

# Normalisers and sums need double precision, in a caller's own `jit` too.
jax.config.update("jax_enable_x64", True)
keep_compiled_programs()
