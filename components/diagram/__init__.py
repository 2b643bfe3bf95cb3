"""The one-line diagram."""

from components.diagram.view import Colours, WeakSpot, diagram, legend

__all__ = ["Colours", "WeakSpot", "diagram", "legend"]
