"""The learning methods, as estimators that know nothing of grids."""
