"""Check a fresh install that has no extras. The argument is the backend that it should have."""

import math
import subprocess
import sys
import sysconfig
from pathlib import Path

import puma_fast as pf

ROOT = Path(__file__).resolve().parents[1]
package = Path(pf.__file__).parent
assert package.is_relative_to(sys.prefix), f"puma_fast comes from {package}"
assert pf.backend() == sys.argv[1], f"the backend is {pf.backend()}"

source = ROOT / "python" / "puma_fast"
data = [path for path in source.rglob("*.*") if path.suffix not in {".py", ".pyc", ".so", ".pyd"}]
for path in data:
    if "__pycache__" not in path.parts:
        assert (package / path.relative_to(source)).is_file(), f"{path.name} is not installed"

result = pf.bootstrap("accuracy", [0, 1] * 200, [0, 1, 0, 0] * 100, method="percentile", rng=0)
assert result.estimate == 0.75
assert math.isclose(result.standard_error, math.sqrt(0.75 * 0.25 / 400), rel_tol=0.05)

command = Path(sysconfig.get_path("scripts"), "puma-fast")
assert pf.backend() in subprocess.check_output([command, "info"], text=True)
study = ROOT / "examples" / "synthetic_study.csv"
for flags in (["score", "--metric", "accuracy"], ["report", "--task", "classification"]):
    arguments = [command, *flags, study, "--truth", "truth", "--pred", "answer"]
    refusal = subprocess.run(arguments, capture_output=True, text=True)
    assert refusal.returncode == 2 and ".[report]" in refusal.stderr, refusal

print(pf.backend(), result)
