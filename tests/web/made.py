"""A small set of spectra that builds quickly."""

import numpy as np


def spectra_table(samples=40, *, scans=1, wrong=None, gain=1.0, seed=0):
    """Return CSV text with fat and protein. Sample number `wrong` has a wrong value of fat."""
    rng, axis = np.random.default_rng(seed), np.arange(1100, 1220, 4)
    bands = np.exp(-(((axis - np.array([[1130], [1185], [1160]])) / 14) ** 2))
    amounts = rng.uniform(5, 15, (samples, 2))
    values = np.column_stack([amounts, np.full(samples, 60)]) @ bands / 100
    lines = [",".join(["sample", "fat", "protein", *map(str, axis)])]
    for number, (own, spectrum) in enumerate(zip(amounts, values, strict=True)):
        references = own + rng.normal(0, 0.1, 2) + [9 * (number == wrong), 0]
        for _ in range(scans):
            scan = gain * spectrum + rng.normal(0, 2e-4, axis.size)
            lines.append(",".join([f"S{number:02}", *(f"{x:.5f}" for x in (*references, *scan))]))
    return "\n".join(lines) + "\n"


def scans_by_fat(seed=5):
    """Return the text of a file of one scan, by the rough value of its fat: 7, 10 or 13."""
    header, *lines = (line.split(",") for line in spectra_table(200, seed=seed).splitlines())

    def scan(fat):
        cells = min(
            lines, key=lambda cells: 5 * abs(float(cells[1]) - fat) + abs(float(cells[2]) - 10)
        )
        return "".join(f"{x},{y}\n" for x, y in zip(header[3:], cells[3:], strict=True))

    return {fat: scan(fat) for fat in (7, 10, 13)}


def with_spike(scan):
    lines = scan.splitlines()
    position, value = lines[12].split(",")
    lines[12] = f"{position},{float(value) + 0.02:.5f}"
    return "\n".join(lines) + "\n"
