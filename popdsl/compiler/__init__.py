"""From a model to normalised JAX densities and draws."""
