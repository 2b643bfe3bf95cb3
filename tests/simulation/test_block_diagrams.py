"""Each controller alone, against what its block diagram gives."""

import ctypes
import gc
import math
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from tsa_engine import load_grid
from tsa_engine.simulation.lanes import LANES, empty_rows
from tsa_engine.simulation.machine_code import MachineCode
from tsa_engine.simulation.models import MODELS, ac_exciters
from tsa_engine.simulation.models.base import Site
from tsa_engine.simulation.models.blocks import Blocks
from tsa_engine.simulation.models.curves import interpolate, power, rotation
from tsa_engine.simulation.stand_ins import TYPICAL
from tsa_engine.simulation.tracing import Tape

STEP_S = 0.001
AT_REST = {
    **{"v_pu": 1 + 0j, "vm_pu": 1.0, "i_pu": 0.8 + 0j, "s_pu": 0.8 + 0j, "dw_pu": 0.0, "pm_pu": 0.8},
    **{
        "efd_pu": 2.0,
        "ifd_pu": 2.0,
        "ip_order_pu": 0.8,
        "iq_order_pu": 0.0,
        "p_ref_pu": 0.8,
        "q_ref_pu": 0.0,
    },
}
S = np.poly1d([1.0, 0.0])


def respond(name, values, output, until_s=1.0, **inputs):
    """The output at every millisecond, by Euler's method. An input is a value or a function of time."""
    model = MODELS[name]
    p = model.read(
        [float(v) for v in (values.split() if isinstance(values, str) else values)],
        Site(load_grid("ieee9"), 0),
    )
    known, outputs = AT_REST | model.start(p, AT_REST), []
    for step in range(-1, round(until_s / STEP_S) + 1):
        if step >= 0:
            known |= {
                key: value(step * STEP_S) if callable(value) else value for key, value in inputs.items()
            }
        blocks = Blocks(known)
        for equation in model.equations:
            equation.apply(p, blocks, known)
        outputs.append(float(known[output]))
        known |= blocks.moved
        known |= {state: known[state] + STEP_S * rate for state, rate in blocks.rates.items()}
    return np.array(outputs[1:])


def assert_step_response(actual, numerator, denominator):
    expected = signal.step((numerator.c, denominator.c), T=np.arange(len(actual)) * STEP_S)[1]
    assert actual == pytest.approx(expected, abs=0.02 * abs(expected).max())


@pytest.mark.parametrize("name", ["IEEEX1", "EXDC2", "ESDC1A", "ESDC2A"])
def test_a_dc_exciter_follows_its_transfer_function(name):
    efd = respond(name, "0.05 40 0.1 2 0.5 9 -9 1 0.5 0.06 0.8 0 0 0 0 0", "efd_pu", 2.0, vm_pu=0.99)

    ahead, behind = 40 * (1 + 0.5 * S), (1 + 2 * S) * (1 + 0.1 * S) * (1 + 0.5 * S)
    closed = behind * (1 + 0.8 * S) + ahead * 0.06 * S
    assert_step_response((efd - 2) / 0.01, ahead * (1 + 0.8 * S), closed * (1 + 0.05 * S))


@pytest.mark.parametrize(("name", "ceiling"), [("IEEEX1", 5), ("ESDC1A", 5), ("EXDC2", 2.5), ("ESDC2A", 2.5)])
def test_only_type_dc2_loses_its_ceiling_with_the_voltage(name, ceiling):
    efd = respond(name, "0 40 0.02 0 0 5 -5 1 0.1 0 1 0 0 0 0 0", "efd_pu", vm_pu=0.5)
    assert efd[-1] == pytest.approx(ceiling, abs=0.01)


@pytest.mark.parametrize(("name", "floor"), [("IEEEX1", -5), ("ESDC1A", 0)])
def test_the_later_dc_exciters_cannot_reverse(name, floor):
    efd = respond(name, "0 40 0.02 0 0 5 -5 1 0.1 0 1 0 0 0 0 0", "efd_pu", vm_pu=1.5)
    assert efd[-1] == pytest.approx(floor, abs=0.01)


def test_a_ke_of_zero_starts_the_regulator_at_a_tenth_of_its_ceiling():
    efd = respond("IEEET1", "0 40 0 2 -2 0 0.5 0 1 0 1.5 0.1 3 0.4", "efd_pu", 0.002, vm_pu=0.5)
    assert (efd[1] - efd[0]) / STEP_S == pytest.approx((2 - 0.2) / 0.5)


def test_a_vrmax_of_zero_holds_the_exciter_at_its_higher_saturation_point():
    efd = respond("IEEET1", "0 40 0 0 0 1 0.1 0 1 0 3 0.1 4 0.4", "efd_pu", vm_pu=0.5)
    assert efd[-1] == pytest.approx(4.0, abs=1e-3)


def test_an_ac_exciter_feeds_back_its_field_current():
    efd = respond("ESAC1A", "0 0 0 100 0.05 9 -9 0.8 0.05 1 0 0.4 1.5 0 0 0 0 9 -9", "efd_pu", vm_pu=0.99)

    closed = (1 + 0.05 * S) * (1.5 + 0.8 * S) * (1 + S) + 100 * 1.5 * 0.05 * S
    assert_step_response((efd - 2) / 0.01, 100 * (1 + S), closed)


@given(st.floats(0, 5))
def test_an_ac_exciter_starts_at_rest_in_every_mode_of_its_rectifier(kc):
    p = ac_exciters.Parameters(0, 0, 0, 100, 0.05, 99, -99, 0.8, 0, 1, kc, 0.4, 1, 0, 0, 0, 0)
    ve = ac_exciters.start(p, AT_REST)["exciter_pu"]
    assert ac_exciters.rectified(ve, kc * 2.0) == pytest.approx(2.0, abs=1e-3)


@pytest.mark.parametrize(("load", "share"), [(0.2, 0.8846), (0.6, 0.6245), (0.9, 0.1732), (1.2, 0)])
def test_the_rectifiers_curve(load, share):
    assert ac_exciters.rectified(3.0, 3 * load) == pytest.approx(3 * share, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("EXST1", "0 9 -9 1 4 100 0 9 -9 0 0.05 1"),
        ("ESST1A", "1 1 0 9 -9 1 4 0 0 100 0 9 -9 9 -9 0 0.05 1 0 0"),
    ],
)
def test_rate_feedback_round_an_amplifier_with_no_lag_is_solved_exactly(name, values):
    efd = respond(name, values, "efd_pu", vm_pu=0.99)
    assert_step_response((efd - 2) / 0.01, 100 * (1 + S) * (1 + S), (1 + 4 * S + 100 * 0.05 * S) * (1 + S))


def test_a_limit_within_that_loop_acts_as_with_a_short_lag():
    at_once, lagging = (
        respond(
            "ESST1A",
            f"1 1 0 0.05 -0.05 1 4 0 0 100 {ta_s} 3.5 -9 9 -9 0 0.02 1 0 0",
            "efd_pu",
            2.0,
            vm_pu=0.9,
        )
        for ta_s in (0, 0.002)
    )
    assert at_once[0] == pytest.approx(2.75) and at_once[-1] == pytest.approx(3.5)
    assert at_once[20:] == pytest.approx(lagging[20:], abs=0.01)


@pytest.mark.parametrize(
    ("name", "values", "vm_pu", "efd_pu"),
    [
        ("EXST1", "0 9 -9 0 0 100 0 6 -5 0.1 0 1", 0.5, 3 - 0.4),
        ("EXST1", "0 9 -9 0 0 100 0 6 -5 0.1 0 1", 1.2, -6 - 0.4),
        ("ESST1A", "1 1 0 9 -9 0 0 0 0 100 0 99 -99 6 -5 0.1 0 1 0 0", 1.2, -6),
        ("ESST1A", "1 1 0 9 -9 0 0 0 0 100 0 99 -99 6 -5 0 0 1 1.5 3", 1.0, 2 - 1.5),
    ],
)
def test_a_bus_fed_exciters_limits_follow_voltage_and_field_current(name, values, vm_pu, efd_pu):
    assert respond(name, values, "efd_pu", 0.0, vm_pu=vm_pu, ifd_pu=4.0)[0] == pytest.approx(efd_pu)


@pytest.mark.parametrize(("where", "gain"), [(1, 100), (2, 1)])
def test_esst1a_takes_its_stabiliser_before_or_after_the_amplifier(where, gain):
    efd = respond("ESST1A", f"1 {where} 0 9 -9 0 0 0 0 100 0 9 -9 9 -9 0 0 1 0 0", "efd_pu", 0.0, vs_pu=0.01)
    assert efd[0] - 2 == pytest.approx(0.01 * gain)


def test_a_hydro_gate_shuts_at_its_rate_limit_and_the_water_settles():
    pm = respond("HYGOV", "0.05 0.1 5 0.05 0 0.5 1 0 0.1 1 0 0", "pm_pu", 3.0, dw_pu=0.5)
    assert (pm[1000] - pm[500]) / 0.5 == pytest.approx(-0.5, rel=0.2)
    assert pm[-1] == pytest.approx(0, abs=1e-3)


def test_a_gas_turbine_is_held_to_its_temperature_limit():
    pm = respond("GAST", "0.05 0.1 0.05 0.2 0.9 2 1.2 0 0", "pm_pu", 3.0, dw_pu=-0.02)
    assert pm.max() > 0.92 and pm[-1] == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize(
    ("code", "inputs", "ahead", "behind"),
    [
        (1, {"dw_pu": 0.01}, 1, 1),
        (2, {"v_pu": lambda t: np.exp(2j * math.pi * 60 * 0.001 * t)}, 0.1, 1 + 0.04 * S),
        (3, {"s_pu": 0.81 + 0j}, 1, 1),
        (4, {"s_pu": 0.81 + 0j, "pm_pu": 0.82}, 1, 1),
        (5, {"v_pu": 1.01 + 0j}, 1, 1),
        (6, {"v_pu": 1.01 + 0j}, S, 1 + 0.04 * S),
    ],
)
def test_ieeest_follows_its_transfer_function_on_every_input(code, inputs, ahead, behind):
    values = f"{code} 0 0.3 0.02 0.2 0.01 0.1 0.03 0.3 0.1 0.2 0.4 2 3 5 9 -9 0 0"
    vs = respond("IEEEST", values, "vs_pu", **inputs)

    numerator = 5 * 2 * S * (1 + 0.1 * S + 0.03 * S**2) * (1 + 0.3 * S) * (1 + 0.2 * S)
    denominator = (1 + 0.3 * S + 0.02 * S**2) * (1 + 0.2 * S + 0.01 * S**2) * (1 + 0.1 * S) * (1 + 0.4 * S)
    assert_step_response(vs / 0.01, numerator * ahead, denominator * (1 + 3 * S) * behind)


@pytest.mark.parametrize(("vm_pu", "vs_pu"), [(0.7, 0), (1.0, 0.05), (1.3, 0)])
def test_ieeest_is_limited_and_cuts_out_on_voltage(vm_pu, vs_pu):
    values = "1 0 0 0 0 0 0 0 0 0 0 0 10 10 20 0.05 -0.05 1.2 0.8"
    assert respond("IEEEST", values, "vs_pu", 0.0, dw_pu=0.01, vm_pu=vm_pu)[0] == vs_pu


def reeca1(**changes):
    named = dict(zip(MODELS["REECB1"].fields, TYPICAL["REECB1"], strict=True)) | {"trv_s": 0} | changes
    return [named.get(field, 0) for field in MODELS["REECA1"].fields]


def dip(t_s):
    return 0.5 if t_s < 0.1 else 0.95


@pytest.mark.parametrize(("hold_s", "after_pu"), [(0, 0), (0.2, 0.3), (-0.2, 0.08)])
def test_reeca1_injects_in_a_dip_and_then_as_thld_says(hold_s, after_pu):
    iq = respond("REECA1", reeca1(iq_hold_s=hold_s, held_iq_pu=0.3), "iq_order_pu", 0.4, vm_pu=dip)
    assert iq[[50, 110, 290, 310]] == pytest.approx([0.98, after_pu, after_pu, 0])


def test_reeca1_keeps_the_dips_limit_on_active_current_for_thld2():
    ip = respond("REECA1", reeca1(ip_hold_s=0.2), "ip_order_pu", 0.4, vm_pu=dip)
    in_dip = math.sqrt(1.1**2 - 0.98**2)
    assert ip[[50, 290, 310]] == pytest.approx([in_dip, in_dip, 0.8 / 0.95])


def test_reeca1s_currents_keep_within_its_tables():
    values = reeca1(vq1=0.2, iq1=0.1, vq2=0.8, iq2=0.7, vp1=0.4, ip1=0, vp2=0.9, ip2=1)
    currents = [respond("REECA1", values, name, 0.0, vm_pu=0.5)[0] for name in ("iq_order_pu", "ip_order_pu")]
    assert currents == pytest.approx([0.4, 0.2])


def test_with_active_priority_the_injection_gets_what_is_left():
    iq = respond("REECA1", reeca1(active_first=1), "iq_order_pu", 0.0, vm_pu=0.8)
    assert iq[0] == pytest.approx(0.38)
    iq = respond("REECA1", reeca1(active_first=1), "iq_order_pu", 0.0, vm_pu=0.75)
    assert iq[0] == pytest.approx(math.sqrt(1.1**2 - (0.8 / 0.75) ** 2))


REPCA1 = "0 0 0 0 0 1 1 0.05 2 5 0.1 0.2 0.7 0 0 0 1 -1 0 0 0.4 -0.4 0.5 1 0 -0.001 0.001 1 -1 1 0 0.1 20 10"


def test_repca1_regulates_voltage_and_freezes_in_a_dip():
    q = respond("REPCA1", REPCA1, "q_ref_pu", v_pu=0.99 + 0j)
    assert_step_response(q / 0.01, (2 * S + 5) * (1 + 0.1 * S), S * (1 + 0.05 * S) * (1 + 0.2 * S))

    q = respond("REPCA1", REPCA1, "q_ref_pu", 2.5, v_pu=lambda t: (0.5 if t < 0.5 else 1) + 0j)
    assert q[499] == pytest.approx(0.4, abs=0.03) and q[-1] == pytest.approx(5 * 0.5 * 0.05, abs=0.01)


@pytest.mark.parametrize(("deviation", "error_pu"), [(0.002, -0.02), (-0.002, 0.01), (0.0005, 0)])
def test_repca1_droops_on_frequency_outside_its_deadband(deviation, error_pu):
    def turning(t_s):
        return np.exp(2j * math.pi * 60 * deviation * t_s)

    p = respond("REPCA1", REPCA1, "p_ref_pu", v_pu=turning, i_pu=lambda t_s: 0.8 * turning(t_s))
    assert (p[1000] - p[800]) / 0.2 == pytest.approx(error_pu, abs=1e-4)


@given(st.floats(0.5, 1.5), st.floats(1, 15))
def test_power_is_the_power_function(base, exponent):
    assert power(base, exponent) == pytest.approx(base**exponent, rel=1e-6)


@given(st.integers(0, 1000))
def test_machine_code_computes_what_numpy_does(seed):
    def mixed(a, b, gain):
        turned = np.conj(rotation(10 * a)) * (b + gain * 1j) / (2 + b * b) - 1j * a
        chosen = np.where((a < b) | (a > 0.5), abs(turned), -interpolate(a, [(-0.5, 1), (0.5, gain)]))
        return chosen + np.minimum(turned.imag, 1 - np.maximum(a, b)) + (turned * 2j).real

    x, rate = empty_rows(4), empty_rows(2)
    x[:] = np.random.default_rng(seed).uniform(-1, 1, (4, LANES))
    tapes, gains = [Tape(), Tape()], (0.3, 2.0)
    for tape, gain in zip(tapes, gains, strict=True):
        tape.store(("rate", 1, 0), mixed(tape.load(("x", 0, 0)), tape.load(("x", 0, 1)), gain))
    code = MachineCode(tapes, [[0, 0], [2, 1]])

    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(code.address)(x.ctypes.data, rate.ctypes.data, 0, 0, 0)

    assert rate == pytest.approx(np.array([mixed(x[0], x[1], 0.3), mixed(x[2], x[3], 2.0)]), abs=1e-12)


def test_machine_code_is_freed_safely_from_a_cycle():
    tape = Tape()
    tape.store(("rate", 0, 0), 2.0 * tape.load(("x", 0, 0)))
    code = MachineCode([tape], [[0]])
    code.itself, alive = code, weakref.ref(code)
    del code
    gc.collect()
    assert alive() is None
