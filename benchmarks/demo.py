"""The demo, and the commands that work on its results: python benchmarks/demo.py"""

import sys

from measure import command, missed, report, scratch

from ecgflow.data.simulate import simulate_record, write_record

with scratch() as folder:

    def measure(name: str, *arguments: object, most: float | None = None) -> None:
        cost = command(folder, "ecgflow", *arguments)
        report(name, cost.seconds, "s", most=most)
        report("  memory", cost.megabytes, "MB")

    measure("the demo", "run", "--cores", 2, most=180)
    measure("again, with nothing to do", "run", "--cores", 2, most=3)
    figure = "results/demo/figures/svm-search.pdf"
    (folder / figure).unlink()
    measure("one figure", "run", figure)
    measure("ecgflow compare", "compare", "best", "modular", "--experiment", "ds1-ds2")

    (learner,) = folder.glob("results/demo/runs/continual/class-best-*")
    for patients in (20, 200):
        rows = ["file,label,patient"]
        for patient in range(patients):
            write_record(folder / f"p{patient}", simulate_record(1, patient, 30))
            rows.append(f"p{patient},{'ab'[patient % 2]},{patient}")
        (folder / "task.csv").write_text("\n".join(rows))
        update = ("update", learner, "task.csv", "--out", f"learner{patients}")
        measure(f"ecgflow update, {patients} recordings of 30 s", *update)

sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
