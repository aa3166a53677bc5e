"""The Python entry points. Each imports what it needs when it is called, so that `popdsl check` starts quickly."""
