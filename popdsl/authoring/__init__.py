"""Tools for writing and sharing the text of a model. None of them needs JAX."""
