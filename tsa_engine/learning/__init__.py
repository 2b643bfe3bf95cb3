"""The learning methods, as estimators that know nothing of grids."""

import os

# OpenMP's idle threads spin by default. Once a server or a browser wants a core too, they keep it from the
# thread that they wait for, and training takes many times as long. torch reads this as it loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
