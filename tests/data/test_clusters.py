"""Ray and the tf.data service. Their cases are in cluster_cases.py, which runs where it has no network."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.data.loopback import isolated


@pytest.mark.needs("ray", "pyarrow", "tensorflow", "torch")
def test_on_a_local_cluster():
    cases = str(Path(__file__).with_name("cluster_cases.py"))
    options = ["-q", "-p", "no:cacheprovider", "--tb=short", "--show-capture=no"]
    command = isolated(sys.executable, "-m", "pytest", *options, cases)
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
