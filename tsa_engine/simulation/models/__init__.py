"""Device models, one family a module. `base` says how to write one."""

from tsa_engine.simulation.models import (
    ac_exciters,
    converter,
    converter_controls,
    dc_exciters,
    governors,
    machines,
    plant_control,
    stabilisers,
    static_exciters,
)

_FAMILIES = (
    *(machines, dc_exciters, ac_exciters, static_exciters, governors, stabilisers),
    *(converter, converter_controls, plant_control),
)
MODELS = {model.name: model for family in _FAMILIES for model in family.MODELS}
