"""The one-line diagram."""

from components.diagram.drawing import Colours
from components.diagram.view import WeakSpot, diagram, legend

__all__ = ["Colours", "WeakSpot", "diagram", "legend"]
