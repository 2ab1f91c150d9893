"""Heavy libraries wait until they are used."""

import subprocess
import sys


def test_the_public_names_import_no_library_that_a_run_may_not_need():
    code = (
        "import sys, foldwise as fw; "
        "[getattr(fw, name) for name in fw.__all__ if name != 'report']; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "foldwise.study.tuning" in loaded.split()
    heavy = {"distributed", "matplotlib", "numba", "optuna", "pandas", "scipy", "sklearn"}
    assert not heavy & set(loaded.split())
