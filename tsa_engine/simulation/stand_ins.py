"""What takes the place of a model that is not supported: a near relative, typical data, or nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from tsa_engine.simulation.models import MODELS
from tsa_engine.simulation.models.base import Role

Values = tuple[Any, ...]
StandIn = tuple[str, Values]

_WIDE = 999.0
_INTEGRAL_GAIN = 20  # a lead-lag in place of a PI regulator has this many times its gain, at rest
_SLOW_INTEGRAL_HZ = 2.0
_NO_INTEGRAL = "with the same ceiling and transient gain, but no integral to bring the voltage right back"

TYPICAL: dict[str, Values] = {
    "GENROU": (6.0, 0.04, 0.8, 0.06, 4.0, 0.0, 1.8, 1.7, 0.3, 0.55, 0.22, 0.15, 0.0, 0.0),
    "SEXS": (0.1, 10.0, 100.0, 0.05, -4.0, 5.0),
    "TGOV1": (0.05, 0.5, 1.0, 0.0, 2.1, 7.0, 0.0),
    "REGCA1": (1, 0.02, 10, 0.9, 0.4, 1.22, 1.2, 0.8, 0.4, -1.3, 0.02, 0.7, 999, -999, 0.7),
    "REECB1": (
        *(0, 0, 0, 0, 0, 0.9, 1.1, 0.02, -0.01, 0.01, 2, 1.1, -1.1, 0, 0.02),
        *(0.6, -0.6, 1.2, 0.8, 0, 0.1, 1, 10, 0.02, 99, -99, 1, 0, 1.1, 0.02),
    ),
}

CONVERTER_NAMES = re.compile("REGC|REGFM|WT[34]G|PVG|GEWTG")
_ROLE_OF_NAMES: dict[Role, str] = {
    "machine": f"GEN(ROU|ROE|SA|TP|TR|QE|DCO|CC)|CGEN|CIMTR|CSVGN|CSTAT|CBEST|WT[12]G|DERA|"
    f"{CONVERTER_NAMES.pattern}",
    "exciter": r"EX|ES(AC|DC|ST|URRY)|IEEE[TX]\d|IEET|IEEX|(AC|DC|ST)\d+[A-C](?!UT)|SCRX|URST|"
    "REXSY|BBSEX|BUDCZT|CELIN",
    "governor": r"[A-Z]*GOV|GAST|IEEEG|WS(IEG|HY)|TURCZT|IVOGO|HYG3|H6E|CRCMGV|URGS3T|URCSCT|UGGOV|TWDM",
    "stabiliser": r"PSS\d|STAB|ST2CUT|IEE2ST|IVOST|OSTB|PTIST|BEPSST",
    "converter control": "REEC|WT[34]E|PVE|GEWTE",
    "plant control": "REPC|PLNTB|REAX",
}


def role_of(name: str) -> Role | None:
    """From the name, for a model that is not supported. None for those of loads, relays and the like."""
    if name in MODELS:
        return MODELS[name].role
    return next((role for role, names in _ROLE_OF_NAMES.items() if re.match(names, name)), None)


class Relative(NamedTuple):
    layout: list[str]
    convert: Callable[[Any], StandIn]
    difference: str  # completes "X stands in, ..."


RELATIVES: dict[str, Relative] = {}


def near_relative(name: str, values: Sequence[Any], base_mva: float) -> tuple[StandIn, str] | None:
    """A supported model with mapped parameters, and how it differs; None if these values allow none."""
    relative = RELATIVES.get(name)
    if relative is None or len(values) < len(relative.layout):
        return None
    try:
        named = SimpleNamespace(**dict(zip(relative.layout, values, strict=False)), base_mva=base_mva)
        return relative.convert(named), relative.difference
    except (ArithmeticError, TypeError, ValueError):
        return None


def _relative(names: str, layout: str, difference: str) -> Callable[[Any], Any]:
    def register(convert: Callable[[Any], StandIn]) -> Callable[[Any], StandIn]:
        RELATIVES.update(dict.fromkeys(names.split(), Relative(layout.split(), convert, difference)))
        return convert

    return register


def _record(name: str, source: Any, **values: Any) -> StandIn:
    """Each parameter from `values`, or else the source's of the same name, or else 0."""
    return name, tuple(values.get(field, getattr(source, field, 0.0)) for field in MODELS[name].fields)


def _pi_as_lead_lag(kp: float, ki: float) -> dict[str, float]:
    """A lead-lag winds up in a fault, as the regulator does not, so a slow integral is better left out."""
    if ki <= _SLOW_INTEGRAL_HZ * kp:
        return {"ka": kp, "tc_s": 0.0, "tb_s": 0.0}
    return {"ka": _INTEGRAL_GAIN * kp, "tc_s": kp / ki, "tb_s": _INTEGRAL_GAIN * kp / ki}


def _static(source: Any, **values: float) -> StandIn:
    wide = {
        f"{x}_{end}_pu": sign * _WIDE for x in ("vi", "va", "vr") for end, sign in (("max", 1), ("min", -1))
    }
    given = {name: getattr(source, name) for name in ("vi_max_pu", "vi_min_pu") if hasattr(source, name)}
    return _record("ESST1A", source, limiter_input=1, stabiliser_input=1, **(wide | given | values))


_ROTOR = "td1_s td2_s tq1_s tq2_s h_s d_pu xd_pu xq_pu xd1_pu xq1_pu x2_pu"
_OWN_SATURATION = "with its own form of saturation and with x''q equal to x''d"


@_relative("GENTPJ1 GENTPJU1 GENTPJ GENTPF GENTPF1 GENTPFU1", f"{_ROTOR} xq2 xl_pu s10 s12", _OWN_SATURATION)
@_relative("GENQEC GENQECU GENQEC1", f"curve {_ROTOR} xq2 xl_pu s10 s12", _OWN_SATURATION)
@_relative("GENDCO", f"{_ROTOR} xl_pu s10 s12", "without the braking torque of the fault's DC offset")
def _round_rotor(m: Any) -> StandIn:
    if m.tq1_s == 0 or m.xq1_pu >= m.xq_pu:
        return _record("GENSAL", m)
    return _record("GENROU", m)


@_relative("GENTRA", "td1_s h_s d_pu xd_pu xq_pu xd1_pu s10 s12", "with typical damper windings")
def _transient_machine(m: Any) -> StandIn:
    return _record("GENSAL", m, td2_s=0.04, tq2_s=0.06, x2_pu=0.8 * m.xd1_pu, xl_pu=0.5 * m.xd1_pu)


def _supply_pu(m: Any) -> float:
    """A compound source's voltage at rated load and 0.9 power factor."""
    return min(abs(m.kp + 1j * (m.ki + m.kp * m.xl) * (0.9 - 0.44j)), m.vb_max or _WIDE)


@_relative(
    "ESST4B",
    "tr_s kpr kir vr_max vr_min ta_s kpm kim vm_max vm_min kg kp ki vb_max kc xl angle",
    _NO_INTEGRAL,
)
def _esst4b(m: Any) -> StandIn:
    supply = _supply_pu(m)
    inner = 1 / m.kg if m.kg and m.kim else m.kpm * supply / (1 + m.kg * m.kpm * supply)
    high, low = min(m.vr_max * inner, m.vm_max * supply), max(m.vr_min * inner, m.vm_min * supply)
    regulator = _pi_as_lead_lag(m.kpr * inner, m.kir * inner)
    return _static(m, **regulator, vr_max_pu=high, vr_min_pu=low, kc=0.577 * m.kc * high / supply)


@_relative(
    "ESST3A",
    "tr_s vi_max_pu vi_min_pu km tc_s tb_s ka ta_s vr_max vr_min kg kp ki vb_max kc xl vg_max angle "
    "tm vm_max vm_min",
    "with the inner field loop as a gain and a lag, and the supply taken from the terminal voltage alone",
)
def _esst3a(m: Any) -> StandIn:
    supply = _supply_pu(m)
    loop = 1 + m.kg * m.km * supply
    inner = m.km * supply / loop
    high, low = min(m.vr_max * inner, m.vm_max * supply), max(m.vr_min * inner, m.vm_min * supply)
    return _static(m, ka=m.ka * inner, ta_s=m.ta_s + m.tm / loop, vr_max_pu=high, vr_min_pu=low)


@_relative(
    "SCRX", "ratio tb_s ka ta_s low high is_solid_fed crowbar", "without the logic for negative field current"
)
def _scrx(m: Any) -> StandIn:
    bus_fed = {} if m.is_solid_fed else {"vr_max_pu": m.high, "vr_min_pu": m.low}
    return _static(m, tc_s=m.ratio * m.tb_s, va_max_pu=m.high, va_min_pu=m.low, **bus_fed)


@_relative("EXAC4 ESAC4A", "tr_s vi_max_pu vi_min_pu tc_s tb_s ka ta_s high low drop", "with a fixed ceiling")
def _ac4(m: Any) -> StandIn:
    return _static(m, va_max_pu=m.high - 3 * m.drop, va_min_pu=m.low)


@_relative(
    "EXPIC1",
    "tr_s gain ta1 vr1 vr2 ta2 ta3 ta4 vr_max vr_min kf_s tf_s tf2 efd_max efd_min ke te_s "
    "e1_pu se1 e2_pu se2 kp ki kc",
    _NO_INTEGRAL,
)
def _expic1(m: Any) -> StandIn:
    supply = abs(m.kp + 1j * m.ki * (0.9 - 0.44j)) or 1.0
    high = min(min(m.vr1, m.vr_max) * supply, m.efd_max)
    low = max(max(m.vr2, m.vr_min) * supply, m.efd_min)
    regulator = _pi_as_lead_lag(m.gain * m.ta1 * supply, m.gain * supply)
    regulator["ta_s"] = max(m.ta2 + m.ta4 - m.ta3, 0.0)
    if m.te_s:
        return _record("ESDC2A" if m.kp else "ESDC1A", m, **regulator, vr_max_pu=high, vr_min_pu=low)
    limits = {"vr_max_pu": high, "vr_min_pu": low} if m.kp else {"va_max_pu": high, "va_min_pu": low}
    return _static(m, **regulator, **limits, kc=0.577 * m.kc * high / supply)


_AC2 = "tr_s tb_s tc_s ka ta_s va_max va_min kb vr_max vr_min te_s"
_NO_MINOR_LOOP = "with the minor loop folded into its gain and lag, and the field limit as a ceiling"


@_relative("EXAC2", f"{_AC2} kl kh kf_s tf_s kc kd ke field_max e1_pu se1 e2_pu se2", _NO_MINOR_LOOP)
@_relative("ESAC2A", f"{_AC2} field_max kh kf_s tf_s kc kd ke e1_pu se1 e2_pu se2", _NO_MINOR_LOOP)
def _ac2(m: Any) -> StandIn:
    loop = 1 + m.kb * m.kh
    usual_pu = (loop - 1) * 2.5 * (m.ke + m.kd)  # what the minor loop feeds back at a usual field
    ceiling = m.field_max if m.field_max and getattr(m, "kl", 1) else _WIDE
    return _record(
        "ESAC1A",
        m,
        ka=m.ka * m.kb / loop,
        te_s=m.te_s / loop,
        va_max_pu=m.va_max * m.kb / loop,
        va_min_pu=m.va_min * m.kb / loop,
        vr_max_pu=min((m.vr_max + usual_pu) / loop, ceiling),
        vr_min_pu=(m.vr_min + usual_pu) / loop,
    )


@_relative(
    "EXAC1A", " ".join(MODELS["EXAC1"].fields), "with its rate feedback from the exciter's field current"
)
def _exac1a(m: Any) -> StandIn:
    return _record("EXAC1", m)


@_relative(
    "ESAC6A",
    "tr_s ka ta_s tk tb_s tc_s va_max_pu va_min_pu vr_max_pu vr_min_pu te_s field_max kh vh_max th tj "
    "kc kd ke e1_pu se1 e2_pu se2",
    "with the same transient gain, fixed limits and no field limiter",
)
def _esac6a(m: Any) -> StandIn:
    return _record("ESAC1A", m, ka=m.ka * m.tk / m.ta_s, ta_s=0.0) if m.tk else _record("ESAC1A", m)


@_relative(
    "IEEET2",
    "tr_s ka ta_s vr_max_pu vr_min_pu ke te_s kf tf_s tf2 e1_pu se1 e2_pu se2",
    "with an equivalent rate feedback from the field voltage",
)
def _ieeet2(m: Any) -> StandIn:
    return _record("IEEET1", m, kf_s=m.kf * m.te_s / m.tf2 if m.tf2 else m.kf)


@_relative(
    "DC4B",
    "oel uel tr_s kp ki kd td vr_max_pu vr_min_pu gain ta_s ke te_s kf_s tf_s ve_min e1_pu se1 e2_pu se2",
    "with the regulator's proportional and derivative terms but not its integral",
)
def _dc4b(m: Any) -> StandIn:
    return _record("ESDC2A", m, ka=m.gain * m.kp, tb_s=m.td, tc_s=m.td + m.kd / m.kp)


@_relative(
    "GGOV1",
    "feedback fuel r t_power e_max e_min kp ki kd td v_max v_min t_valve k_turbine no_load tb tc t_engine "
    "t_load kp_load ki_load load_max dm opening closing ki_mw a_max ka ta rating_mw",
    "with the same droop, transient gain, rates and limits, and no acceleration or load controller",
)
def _ggov1(m: Any) -> StandIn:
    droop = m.r if m.feedback and m.r else 0.01  # an isochronous governor gets a small one
    droop /= m.k_turbine if m.feedback < 0 else 1  # on the valve's stroke, not on power
    loop = droop * m.k_turbine
    speed = {"gain": m.k_turbine * m.kp / (1 + loop * m.kp)}
    if m.ki:
        speed = {"gain": 1 / droop, "t1_s": (1 + loop * m.kp) / (loop * m.ki), "t2_s": m.kp / m.ki}
    return _record(
        "IEEEG1",
        None,
        **speed,
        t3_s=max(m.t_valve, 0.02),
        opening_pu_s=m.opening * m.k_turbine,
        closing_pu_s=m.closing * m.k_turbine,
        valve_max_pu=min(m.k_turbine * (m.v_max - m.no_load), m.load_max if m.t_load else _WIDE),
        valve_min_pu=m.k_turbine * (m.v_min - m.no_load),
        t4_s=max(m.tb - m.tc, 0.0) + m.t_engine,
        k1=m.rating_mw / m.base_mva or 1.0,
    )


@_relative("WSIEG1", " ".join(MODELS["IEEEG1"].fields), "without deadbands or the valve's curve")
def _wsieg1(m: Any) -> StandIn:
    return _record("IEEEG1", m)


@_relative("GASTDU GASTD", " ".join(MODELS["GAST"].fields), "without the deadband, on the machine's base")
def _gast(m: Any) -> StandIn:
    return _record("GAST", m)


@_relative("TGOV1DU TGOV1D", " ".join(MODELS["TGOV1"].fields), "without the deadband, on the machine's base")
def _tgov1(m: Any) -> StandIn:
    return _record("TGOV1", m)


@_relative(
    "ST2CUT",
    "code1 bus1 code2 bus2 k1 k2 lag1 lag2 t5_s t6_s t1_s t2_s t3_s t4_s lead3 lag3 vs_max_pu vs_min_pu",
    "on the input that has the higher gain, and with no cut-out on voltage",
)
def _st2cut(m: Any) -> StandIn:
    first = m.code1 and (abs(m.k1) >= abs(m.k2) or not m.code2)
    code, bus, gain, lag_s = (m.code1, m.bus1, m.k1, m.lag1) if first else (m.code2, m.bus2, m.k2, m.lag2)
    third = {"a3": m.lag3, "a5": m.lead3} if m.lag3 else {}
    return _record("IEEEST", m, input_code=code, remote_bus=bus, ks=gain, a1=lag_s, **third)


@_relative("STAB2A", "k2 t2 k3 t3 k4 k5 t5 limit", "on electrical power, with the same response to swings")
def _stab2a(m: Any) -> StandIn:
    """Two of its three washouts become lead-lags with a very long lead."""
    leads = {"t1_s": _WIDE * m.t2, "t3_s": _WIDE * m.t2} | dict.fromkeys(
        ("t2_s", "t4_s", "t5_s", "t6_s"), m.t2
    )
    lagged = {"a3": m.t3, "a5": m.k4 * m.t3 / (m.k3 + m.k4)} if m.k3 else {}
    gain = -(m.k2**3) * (m.k3 + m.k4) * m.k5**2 / _WIDE**2
    limits = {"vs_max_pu": m.limit, "vs_min_pu": -m.limit}
    return _record("IEEEST", None, input_code=3, a1=2 * m.t5, ks=gain, **leads, **lagged, **limits)


_PSS2 = "input_code remote_bus code2 bus2 m n tw1 tw2 t6 tw3 tw4 t7 ks2 ks3 t8 t9 ks t1_s t2_s t3_s t4_s"
_ON_SPEED = "on the speed that the two inputs are made to measure, with one washout"


@_relative("PSS2A", f"{_PSS2} vs_max_pu vs_min_pu", _ON_SPEED)
@_relative("PSS2B", f"{_PSS2} a5 a1 max1 min1 max2 min2 vs_max_pu vs_min_pu", _ON_SPEED)
def _pss2(m: Any) -> StandIn:
    washout_s = m.tw1 * m.tw2 / (m.tw1 + m.tw2) if m.tw2 else m.tw1
    return _record("IEEEST", m, t5_s=washout_s, t6_s=washout_s)
