"""The simulated catalogs on which the benchmarks run, written once for each workspace."""

from pathlib import Path

from benchmarks.harness import Workspace
from tasks.outputs import write_table
from tasks.simulation import colors, parameters


def simulated(workspace: Workspace, kind: str, rows: int, suffix: str, seed_offset: int = 0) -> Path:
    """`kind` is "parameters", "colors" or "reddened"."""
    seed = workspace.seed + seed_offset
    path = workspace.folder / f"simulated-{kind}-{rows}-{seed}.{suffix.lstrip('.')}"
    if not path.exists():
        workspace.folder.mkdir(parents=True, exist_ok=True)
        if kind == "parameters":
            table = parameters.simulate(rows, seed)
        else:
            table = colors.simulate(rows, seed, reddened=kind == "reddened")
        write_table(path, [table], metadata={"simulated": "true"})
    return path
