"""How the time and memory of training grow from a small sample to ten times the paper's."""

from collections.abc import Iterator

from benchmarks.catalogs import simulated
from benchmarks.harness import STARCHOIR, Row, Workspace, measure
from benchmarks.parameters_problems import CATALOG_ROWS

MEMBERS = 4


def run(workspace: Workspace) -> Iterator[Row]:
    options = (
        "--trials",
        0,
        "--members",
        MEMBERS,
        "--store",
        workspace.folder / "mlruns",
        "--name",
        "growth",
    )
    for rows in (3000, workspace.rows(CATALOG_ROWS), 10 * workspace.rows(CATALOG_ROWS)):
        data = simulated(workspace, "parameters", rows, "parquet", seed_offset=2)
        result = measure(STARCHOIR, "ensemble", "parameters", "--data", data, *options)
        yield Row(
            f"{3 * MEMBERS} members from {rows:,} simulated rows", result, target="no faster than the rows"
        )
