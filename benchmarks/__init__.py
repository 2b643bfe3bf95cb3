"""The measurements behind the manual's figures."""

import tsa_engine  # noqa: F401  # before NumPy, whose threads it sets up
