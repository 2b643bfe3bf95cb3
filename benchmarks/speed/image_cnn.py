"""How long the image classifier's verdicts take on ieee39, in CPU time, with the workspace's model."""

from collections.abc import Callable
from typing import Any

import numpy as np

import tsa_engine as tsa
from benchmarks.clocks import median_s
from tsa_engine.cli.models import fitting_model
from tsa_engine.datasets.recorded import simulated_window
from tsa_engine.formats.tables import table_bytes
from tsa_engine.training import image_cnn


def milliseconds(work: Callable[[], Any], repeats: int) -> float:
    return 1000 * median_s(work, repeats)


def main() -> None:
    study, fault = tsa.Study(tsa.load_grid("ieee39")), tsa.Contingency(16, 16, 17)
    model, image = fitting_model(study, image_cnn.NAME), simulated_window(study, fault).image
    assert image is not None
    many = np.repeat(image[None], 2000, axis=0)
    print("| Verdict | CPU time | Target |\n|---|---|---|")
    print(f"| One image | {milliseconds(lambda: model.judge(image[None]), 500):.2f} ms | 2 ms |")
    print(f"| Each of 2,000 images | {milliseconds(lambda: model.judge(many), 2) / len(many):.2f} ms | |")
    for until_s in (6, 60):
        content = table_bytes(tsa.simulate(study, fault, until_s=until_s).to_frame(), ".csv")
        took = milliseconds(lambda data=content: image_cnn.predict(model, study, tsa.read_table(data)), 3)  # type: ignore[misc]
        print(f"| A {until_s} s recording, from its CSV file | {took:.0f} ms | |")


if __name__ == "__main__":
    main()
