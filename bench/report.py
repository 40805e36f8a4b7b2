"""Runs the benchmarks, and rewrites the tables and the chart of docs/performance.md.

python bench/report.py [RESULTS.json]   # given results, it runs nothing
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

BENCH = Path(__file__).parent
DOCS = BENCH.parent / "docs"
SUITES = {
    "moves": ["test_copies.py", "test_operations.py"],
    "interfaces": ["test_interfaces.py"],
    "workloads": ["test_workloads.py"],
    "devices": ["test_devices.py"],
}


def run_benchmarks():
    files = [BENCH / name for names in SUITES.values() for name in names]
    with tempfile.NamedTemporaryFile("r") as results:
        options = ["--benchmark-max-time=0.25", f"--benchmark-json={results.name}"]
        subprocess.run([sys.executable, "-m", "pytest", "-q", *options, *files], check=True)
        return json.load(results)


def medians(results, files):
    """Seconds, by case and library."""
    cases = defaultdict(dict)
    for run in results["benchmarks"]:
        if Path(run["fullname"].partition("::")[0]).name in files:
            cases[run["group"]][run["params"]["library"]] = run["stats"]["median"]
    return cases


def lead(times):
    """The fastest peer's time over restride's."""
    peers = [t for name, t in times.items() if not name.startswith(("restride", "plain"))]
    return min(peers) / times["restride"]


def spell(seconds):
    return f"{seconds * 1e6:.2f}" if seconds < 1e-5 else f"{seconds * 1e6:,.0f}"


def table(cases):
    libraries = list(dict.fromkeys(name for times in cases.values() for name in times))
    libraries.sort(key=lambda name: (name == "plain copy", not name.startswith("restride")))
    rows = [
        ["Microseconds", *libraries, "vs fastest peer"],
        ["---", *["--:"] * (len(libraries) + 1)],
    ]
    for name, times in cases.items():
        cells = [spell(times[library]) if library in times else "" for library in libraries]
        rows.append([name, *cells, f"{lead(times):.2f}"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def describe_machine(results):
    machine = results["machine_info"]
    ours = machine["restride"]
    versions = ", ".join(f"{name} {version}" for name, version in ours["versions"].items())
    return (
        f"{machine['cpu']['brand_raw']} (family {machine['cpu'].get('family')}), "
        f"{ours['threads']} threads, {ours['level']} kernels. "
        f"Python {machine['python_version']}, {versions}."
    )


def draw(cases):
    leads = dict(sorted(((name, lead(t)) for name, t in cases.items()), key=lambda pair: pair[1]))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "restride", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7.5, 0.22 * len(leads) + 0.8), layout="constrained")
    colors = ["#2b6cb0" if value >= 1 else "#c05621" for value in leads.values()]
    axes.bar_label(axes.barh(list(leads), leads.values(), color=colors), fmt="%.1f", padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("times as fast as the fastest of NumPy, PyTorch, JAX and OpenCV")
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None})


def main():
    results = json.loads(Path(sys.argv[1]).read_text()) if sys.argv[1:] else run_benchmarks()
    suites = {name: medians(results, files) for name, files in SUITES.items()}
    parts = {name: table(cases) for name, cases in suites.items() if cases}
    mean = geometric_mean(map(lead, suites["moves"].values()))
    parts["moves"] += f"\n\nThe geometric mean of the last column is {mean:.2f}."
    parts["machine"] = describe_machine(results)
    page = (DOCS / "performance.md").read_text()
    for name, text in parts.items():
        page = re.sub(f"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>{text}\n\2", page)
    (DOCS / "performance.md").write_text(page)
    draw(suites["moves"])


if __name__ == "__main__":
    main()
