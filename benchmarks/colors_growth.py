"""How the time and memory of training grow from a small sample to ten times Zhao et al.'s."""

from collections.abc import Iterator

from benchmarks.catalogs import COLORS_ROWS, simulated
from benchmarks.harness import STARCHOIR, Row, Workspace, measure


def run(workspace: Workspace) -> Iterator[Row]:
    options = ("--trials", 0, "--store", workspace.folder / "mlruns", "--name", "colors-growth")
    for rows in (3000, workspace.rows(COLORS_ROWS), 10 * workspace.rows(COLORS_ROWS)):
        data = simulated(workspace, "colors", rows, "parquet")
        result = measure(STARCHOIR, "ensemble", "colors", "--data", data, *options)
        yield Row(f"A colors model from {rows:,} simulated rows", result, target="no faster than the rows")
