"""Device models, one a module. `base` says how to write one."""

from tsa_engine.simulation.models import gencls, genrou, ieeet1, reecb1, regca1, tgov1

MODELS = {module.MODEL.name: module.MODEL for module in (gencls, genrou, ieeet1, reecb1, regca1, tgov1)}
