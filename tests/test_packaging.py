"""What an installed reqlang holds, and what importing it costs."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ["reqlang", "reqlang_grammar", "reqlang_solvers"]


def run(*command, status=0, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def test_importing_reqlang_loads_no_heavy_library():
    code = "import reqlang, sys; print(*sys.modules)"
    assert "numpy" not in run(sys.executable, "-c", code).split()
    loaded = set(run(sys.executable, "-c", f"from reqlang import *; {code}").split())
    assert "reqlang.verifier" in loaded
    assert not loaded & {"polars", "pandas", "pyarrow", "z3", "pysat", "click", "rich", "jinja2"}


def install_wheel(folder):
    """Build the wheel offline, install it in a new environment, and return its scripts' folder."""
    source = folder / "source"
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    shutil.copytree(ROOT, source, ignore=leftovers)
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source)
    shutil.rmtree(source)

    home = folder / "environment"
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    [wheel] = folder.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "--python", shutil.which("python", path=paths["scripts"])]
    run(*pip, "install", "--no-index", "--no-deps", wheel)
    # This lends it our dependencies, but not the .pth files that point at the checkout.
    Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return Path(paths["scripts"])


def test_the_wheel_runs_every_command_outside_the_checkout(tmp_path):
    scripts = install_wheel(tmp_path)
    work = shutil.copytree(ROOT / "examples", tmp_path / "work")

    def reqlang(line, status):
        return json.loads(
            run(scripts / "reqlang", *line.split(), "--json", status=status, cwd=work)
        )

    for package in PACKAGES:
        found = run(scripts / "python", "-c", f"import {package} as p; print(p.__file__)", cwd=work)
        assert Path(found.strip()).is_relative_to(tmp_path)
        assert Path(found.strip()).with_name("py.typed").exists()

    lexer = "from pygments.lexers import get_lexer_by_name as find; print(find('req').name)"
    assert run(scripts / "python", "-c", lexer, cwd=work) == "reqlang\n"

    assert reqlang("validate loan.req loans.csv --html report.html", 1)["failed_rows"] == 3
    assert "affordable" in (work / "report.html").read_text(encoding="utf-8")
    for engine in ("sat", "z3"):
        summary = reqlang(f"verify loan.req loans.csv --probs p_ -o out.csv --engine {engine}", 0)
        assert summary["repaired"] == 3
    answer = reqlang("check loan.req age=41 income=30000 debt=15000 history=good", 0)
    assert answer["feasible"] == ["deny", "review"]
