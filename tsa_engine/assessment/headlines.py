"""What each verdict and reason means, in a sentence."""

HEADLINES = {
    ("secure", ""): "The grid would survive every fault in the list.",
    ("insecure", "angle"): "A fault would pull machines out of step before the protection clears it.",
    ("insecure", "undamped"): "After a fault, the machines would keep swinging instead of settling.",
    ("insecure", "voltage"): "After a fault, a load's voltage would not recover.",
    ("marginal", "angle"): "The protection would clear a fault only just in time.",
    ("marginal", "islanding"): "With these outages, a fault would cut off part of the grid.",
    ("uncertain", "numerical"): "A simulation failed, so this point is not known to be secure.",
    ("uncertain", "limits"): "The units cannot run like this, so no fault was simulated.",
    ("uncertain", ""): "No fault was simulated.",
    ("pending", ""): "There is no verdict yet: the list is still being simulated.",
    ("no_solution", ""): "This point has no steady state, so no fault was simulated.",
    ("invalid", ""): "This row could not be read, so it has no verdict.",
}
