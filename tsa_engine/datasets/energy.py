"""What a snapshot's channels imply: how far and fast the rotors swing, and the energy to stop them.

The margins are those of the extended equal-area criterion: a group of machines against the rest is reduced
to one machine on a sinusoidal power curve. The curve's height comes from the transient voltages and the
network after clearing, and it is moved to pass through the measured power. Arrays are (machine, case).
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from tsa_engine.datasets.base import Feature
from tsa_engine.datasets.channels import at_units, channels_of
from tsa_engine.grid.admittance import admittance_of
from tsa_engine.grid.network import Grid
from tsa_engine.simulation.system import system_of

LOOK_AHEAD_S = 0.15  # machines are ranked by the angle that their present speed would give this much later
_OUTAGES = 3  # the most that the network's model takes account of
_DEG = np.float32(180 / np.pi)

_SWING = {
    "angle_deg": "angle from the centre of inertia, °",
    "speed_hz": "speed against the centre of inertia, Hz",
    "heading_deg": "angle 150 ms ahead at its present speed, °",
    "advance_deg": "angle gained since the fault began, °",
    "acceleration_hz_s": "acceleration, Hz/s",
    "kinetic_mj": "kinetic energy, MJ",
    "emf_pu": "transient internal voltage, pu",
    "transfer_mw": "peak transfer to the rest, MW",
    "loading_pu": "share of its peak transfer in use, pu",
    "margin_pu": "equal-area energy margin, pu",
}
_OF_LEADERS = {
    **_SWING,
    "terminal_pu": "terminal voltage, pu",
    "output_pu": "output before the fault, pu of its rating",
    "inertia_mws": "inertia, MW s",
    "curve_deg": "angle on its power curve, °",
    "pre_angle_deg": "angle before the fault, °",
    "pre_vm_pu": "voltage before the fault, pu",
    "duty_pu": "output before the fault, pu of its peak transfer",
    "wind_mw": "nearby wind output before the fault, MW",
    "wind_shortfall_mw": "nearby wind output below its pre-fault level, MW",
}
_OF_GROUP = {
    "angle_deg": "angle from the rest, °",
    "speed_hz": "speed against the rest, Hz",
    "heading_deg": "angle from the rest 150 ms ahead, °",
    "acceleration_hz_s": "acceleration against the rest, Hz/s",
    "kinetic_mj": "kinetic energy, MJ",
    "transfer_mw": "peak transfer to the rest, MW",
    "loading_pu": "share of its peak transfer in use, pu",
    "margin_pu": "equal-area energy margin, pu",
    "curve_deg": "angle on its power curve, °",
    "inertia_mws": "inertia, MW s",
}
_OF_SYSTEM = {
    "spread_deg": "Widest angle between machines, °",
    "heading_spread_deg": "Widest angle between machines 150 ms ahead, °",
    "speed_spread_hz": "Widest speed difference between machines, Hz",
    "centre_slip_hz": "Centre of inertia's speed above nominal, Hz",
    "kinetic_mj": "Kinetic energy of the swing, MJ",
    "least_margin_pu": "Least equal-area energy margin, pu",
    "highest_loading_pu": "Highest share of a peak transfer in use, pu",
    "lowest_vm_pu": "Lowest machine terminal voltage, pu",
    "mean_vm_pu": "Mean bus voltage, pu",
    "pre_machines_mw": "Machines' output before the fault, MW",
    "pre_wind_mw": "Wind output before the fault, MW",
    "machines_shortfall_mw": "Machines' output below its pre-fault level, MW",
    "wind_shortfall_mw": "Wind output below its pre-fault level, MW",
    "lines_out": "Lines out of service, count",
}
_LEADERS = {"weakest": "Weakest machine's", "leader": "Leading machine's", "second": "Second machine's"}
_GROUPS = {"group": "Separating group's", "front": "Leading group's"}


class Energy:
    """The derived features of one grid."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.channels = grid, channels_of(grid)
        machines, system = self.channels.machines, system_of(grid)
        self.features = [
            feature
            for key, text in _SWING.items()
            for feature in at_units(grid, key.replace("_", "_{}_", 1), text, machines)
        ]
        for whose, kinds in ((_LEADERS, _OF_LEADERS), (_GROUPS, _OF_GROUP)):
            self.features += [
                Feature(f"{name}_{key}", f"{words} {text}")
                for name, words in whose.items()
                for key, text in kinds.items()
            ]
        self.features += [Feature(name, text) for name, text in _OF_SYSTEM.items()]

        units = [system.units[machine] for machine in machines]
        x_pu = np.array([getattr(unit.parameters[0], "xd1_pu", abs(1 / unit.y_pu)) for unit in units])
        x_pu /= system.to_system_base[machines]
        self._x_pu, self._inertia_mws, self._rating_mva = (
            column.astype(np.float32)[:, None]
            for column in (x_pu, system.inertia_mws[machines], grid.units.base_mva[machines])
        )
        self._network = _ReducedNetwork(grid, machines, x_pu)

    def derive(self, values: np.ndarray) -> np.ndarray:
        """The features as (feature, case), from complete channels."""
        return self._derive(values)[0]

    def players(self, values: np.ndarray) -> dict[str, tuple[list[int], str]]:
        """For one case: the units that each feature of a leader or a group stands for, and its quantity."""
        _, leaders, members = self._derive(values)
        chosen = dict(zip([*_LEADERS, *_GROUPS], [*leaders, *members[:, :, 0]], strict=True))
        return {
            f"{name}_{key}": (self.channels.machines[chosen[name]].tolist(), text)
            for whose, kinds in ((_LEADERS, _OF_LEADERS), (_GROUPS, _OF_GROUP))
            for name in whose
            for key, text in kinds.items()
        }

    def _derive(self, values: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, ...], np.ndarray]:
        grid, machines, read = self.grid, self.channels.machines, self.channels.split(values)
        buses, on, branch_on = (
            grid.units.bus[machines],
            read["unit_on"][machines] > 0.5,
            read["branch_on"] > 0.5,
        )
        inertia = on * self._inertia_mws
        total = np.maximum(inertia.sum(axis=0), 1e-3)

        def about_centre(quantity: np.ndarray) -> np.ndarray:
            return on * (quantity - (inertia * quantity).sum(axis=0) / total)

        vm_pu, pe_mw, pre_mw = read["vm"][buses], read["pe"][machines], read["pre_pe"][machines]
        drop = self._x_pu / grid.base_mva / np.maximum(vm_pu, 0.05)
        va_rad = read["va"][buses] / _DEG
        emf_pu = (
            on * (vm_pu + drop * (read["qe"][machines] + 1j * pe_mw)) * (np.cos(va_rad) + 1j * np.sin(va_rad))
        )
        angle, speed = about_centre(read["delta"]), about_centre(read["slip"])
        heading = angle + 360 * LOOK_AHEAD_S * speed
        acceleration = about_centre(grid.f_hz / 2 * (pre_mw - pe_mw) / self._inertia_mws)

        # Each machine against the rest, and then the groups, which are further rows of the same arrays.
        ranked = np.sort(np.where(on, heading, heading.min(axis=0)), axis=0)
        gaps = np.diff(ranked, axis=0, prepend=ranked[:1])
        case = np.arange(values.shape[1])
        members = on & (heading >= np.stack([ranked[gaps.argmax(axis=0), case], 0.35 * ranked[-1]])[:, None])
        weights = members * inertia
        own = np.concatenate([inertia, weights.sum(axis=1)])
        share = np.minimum(own / total, 0.999)

        def against_rest(quantity: np.ndarray) -> np.ndarray:
            of_groups = (weights * quantity).sum(axis=1) / np.maximum(own[len(on) :], 1e-3)
            return np.concatenate([quantity, of_groups]) / (1 - share)

        lines_out = ~branch_on & grid.branches.in_service[:, None]
        units_out = ~on & grid.units.in_service[machines, None]
        pull_mw = grid.base_mva * self._network.pull_pu(emf_pu, members, share, lines_out, units_out)
        apart = {
            "angle_deg": against_rest(angle),
            "speed_hz": against_rest(speed),
            "heading_deg": against_rest(heading),
            "acceleration_hz_s": against_rest(acceleration),
            "inertia_mws": own,
        }
        apart |= _equal_areas(pull_mw, own * (1 - share), apart, grid.f_hz)
        wind, pre_angle = grid.units.is_wind, about_centre(read["pre_delta"])
        pre_wind_mw, shortfall_mw = read["pre_pe"][wind], read["pre_pe"][wind] - read["pe"][wind]
        single = {key: rows[: len(on)] for key, rows in apart.items()} | {
            "angle_deg": angle,
            "speed_hz": speed,
            "heading_deg": heading,
            "advance_deg": angle - pre_angle,
            "acceleration_hz_s": acceleration,
            "emf_pu": abs(emf_pu),
            "terminal_pu": vm_pu,
            "output_pu": pre_mw / self._rating_mva,
            "pre_angle_deg": pre_angle,
            "pre_vm_pu": read["pre_vm"][machines],
            "duty_pu": pre_mw / apart["transfer_mw"][: len(on)],
            "wind_mw": self._network.wind_shares @ pre_wind_mw,
            "wind_shortfall_mw": self._network.wind_shares @ shortfall_mw,
        }
        system = {
            "spread_deg": angle.max(axis=0) - angle.min(axis=0),
            "heading_spread_deg": ranked[-1] - ranked[0],
            "speed_spread_hz": speed.max(axis=0) - speed.min(axis=0),
            "centre_slip_hz": (inertia * read["slip"]).sum(axis=0) / total,
            "kinetic_mj": (inertia * speed**2).sum(axis=0) / grid.f_hz**2,
            "least_margin_pu": apart["margin_pu"].min(axis=0),
            "highest_loading_pu": apart["loading_pu"].max(axis=0),
            "lowest_vm_pu": vm_pu.min(axis=0),
            "mean_vm_pu": read["vm"].mean(axis=0),
            "pre_machines_mw": pre_mw.sum(axis=0),
            "pre_wind_mw": pre_wind_mw.sum(axis=0),
            "machines_shortfall_mw": (pre_mw - pe_mw).sum(axis=0),
            "wind_shortfall_mw": shortfall_mw.sum(axis=0),
            "lines_out": lines_out.sum(axis=0),
        }
        ahead = np.where(on, heading, -np.inf)
        leader = ahead.argmax(axis=0)
        ahead[leader, case] = -np.inf
        leaders = (single["margin_pu"].argmin(axis=0), leader, ahead.argmax(axis=0))
        table = np.array([single[key] for key in _OF_LEADERS]).reshape(len(_OF_LEADERS), -1)
        groups = np.array([apart[key][len(on) :] for key in _OF_GROUP])
        derived = np.concatenate(
            [
                table[: len(_SWING)].reshape(-1, len(case)),
                *(table.take(machine * len(case) + case, axis=1) for machine in leaders),
                *groups.swapaxes(0, 1),
                np.array([system[key] for key in _OF_SYSTEM], np.float32),
            ]
        )
        return derived, leaders, members


def _equal_areas(
    pull_mw: np.ndarray, inertia_mws: np.ndarray, apart: dict[str, np.ndarray], f_hz: float
) -> dict[str, np.ndarray]:
    """For one-machine equivalents whose electrical power is a constant plus Re(pull e^(j turn))."""
    way = np.copysign(np.float32(1), apart["heading_deg"])  # a lagging machine is a mirrored leading one
    peak_mw = np.maximum(abs(pull_mw), 1)
    curve_rad = np.arctan2(way * pull_mw.real, -pull_mw.imag)
    curve_rad += np.float32(2 * np.pi) * (curve_rad < -np.pi / 2)
    surplus_mw = way * 2 * inertia_mws * apart["acceleration_hz_s"] / f_hz
    loading = np.sin(curve_rad) + surplus_mw / peak_mw
    limit_rad = np.pi - np.arcsin(np.clip(loading, -1, 1))  # the unstable equilibrium
    area = np.cos(curve_rad) - np.cos(limit_rad) - loading * (limit_rad - curve_rad)
    area = np.where(curve_rad > limit_rad, -abs(area), area)
    kinetic_mj = inertia_mws * (apart["speed_hz"] / f_hz) ** 2
    margin = area - 2 * np.pi * f_hz * kinetic_mj / peak_mw
    return {
        "kinetic_mj": kinetic_mj,
        "transfer_mw": peak_mw,
        "loading_pu": loading,
        "curve_deg": _DEG * curve_rad,
        "margin_pu": np.where(inertia_mws > 0, margin, np.float32(np.pi)),
    }


class _ReducedNetwork:
    """Admittances between the machines' internal nodes at base load, with a rank-one term for each outage."""

    def __init__(self, grid: Grid, machines: np.ndarray, x_pu: np.ndarray) -> None:
        matrix, branches, size = admittance_of(grid), grid.branches, len(grid.buses.number)
        buses, y_pu = grid.units.bus[machines], grid.units.in_service[machines] / (1j * x_pu)
        full = np.zeros((size, size), complex)
        full[matrix.row, matrix.column] = matrix.values_pu(branches.in_service[None])[0]
        full[np.diag_indices(size)] += full.diagonal() == 0  # a bus that nothing is joined to
        full[grid.loads.bus, grid.loads.bus] += (grid.loads.p_mw - 1j * grid.loads.q_mvar) / grid.base_mva
        np.add.at(full, (buses, buses), y_pu)
        z_pu, nodes = np.linalg.inv(full), np.eye(size)
        # How much of each wind farm's current would flow to each machine.
        farms = grid.units.bus[grid.units.is_wind]
        self.wind_shares = abs(y_pu[:, None] * z_pu[np.ix_(buses, farms)]).astype(np.float32)
        # What can be switched out: each branch's series impedance, and each machine's tie to its bus.
        ends = np.vstack(
            [nodes[branches.from_bus] / abs(branches.tap)[:, None] - nodes[branches.to_bus], nodes[buses]]
        )
        across = ends @ z_pu[:, buses] * y_pu  # the voltage over each, for a unit voltage in each machine
        across[len(branches.z_pu) :] -= np.eye(len(buses))
        loops = np.diag(np.concatenate([branches.z_pu, 1j * x_pu])) - ends @ z_pu @ ends.T
        # Further elements that touch nothing stand in where a case has fewer outages.
        self._across = np.pad(across, ((0, _OUTAGES), (0, 0))).T.astype(np.complex64)
        self._loops = np.pad(loops, (0, _OUTAGES)).astype(np.complex64)
        self._loops[-_OUTAGES:, -_OUTAGES:] = np.eye(_OUTAGES)
        self._y_pu = (np.diag(y_pu) - y_pu[:, None] * z_pu[np.ix_(buses, buses)] * y_pu).astype(np.complex64)

    def pull_pu(
        self, emf_pu: np.ndarray, members: np.ndarray, share: np.ndarray, *out: np.ndarray
    ) -> np.ndarray:
        """For each machine and then each group, the phasor of its equivalent's power against the rest."""
        count, case = len(emf_pu), np.arange(emf_pu.shape[1])
        rest = np.concatenate([emf_pu[None], emf_pu * ~members])
        sources = np.concatenate([rest, rest.conj()])
        currents, own = self._y_pu @ sources, self._y_pu.diagonal()[:, None]
        switched = np.concatenate([*out, np.ones((_OUTAGES, len(case)), bool)]).T.copy()
        chosen = []
        for _ in range(min(_OUTAGES, switched.sum(axis=1).max() - _OUTAGES)):
            chosen.append(switched.argmax(axis=1))
            switched[case, chosen[-1]] = False
        across = [self._across.take(element, axis=1) for element in chosen]
        loops = [[self._loops[a, b] for b in chosen] for a in chosen]
        for k in range(len(chosen)):  # Gaussian elimination, one outage at a time
            gain = 1 / (loops[k][k] + 1e-7)
            scaled = across[k] * gain
            currents -= scaled * (across[k] * sources).sum(axis=1, keepdims=True)
            own = own - scaled * across[k]
            for a in range(k + 1, len(chosen)):
                across[a] = across[a] - loops[a][k] * scaled
                for b in range(k + 1, a + 1):
                    loops[a][b] = loops[a][b] - loops[a][k] * loops[b][k] * gain
        direct, mirrored = currents[: len(rest)], currents[len(rest) :]
        direct[0] -= own * emf_pu
        mirrored[0] -= own * sources[len(rest)]
        shares = np.concatenate([share[None, :count], share[count:, None].repeat(count, axis=1)])
        terms = emf_pu * ((1 - shares) * direct.conj() - shares * mirrored)
        return np.concatenate([terms[0], (terms[1:] * members).sum(axis=1)])


@lru_cache(maxsize=8)
def energy_of(grid: Grid) -> Energy:
    return Energy(grid)
