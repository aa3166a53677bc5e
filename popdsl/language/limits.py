"""Limits far above any real model, so that a hostile file is refused quickly."""

MAX_FILE_BYTES = 200_000
MAX_FILES = 64
MAX_NESTING = 100  # of the text, and again of components and functions as they are expanded
MAX_EXPANSION = 50_000  # statements and operations, once everything is expanded
MAX_WORD = 200  # characters of a number, or of a name with all its prefixes
MAX_VECTOR = 200
MAX_PARAMETERS = 1000  # free ones
MAX_SYNTAX_ERRORS = 20
MAX_ARM_COMBINATIONS = 256  # of the `mix` statements of one channel
MAX_DISTRIBUTION_PARTS = 256  # arms and branches of one distribution
