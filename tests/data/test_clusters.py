"""Ray and the tf.data service. Their cases are in cluster_cases.py, which runs where it has no network."""

from pathlib import Path

import pytest

from tests.data.loopback import run_isolated


@pytest.mark.needs("ray", "pyarrow", "tensorflow", "torch")
def test_on_a_local_cluster():
    run_isolated(str(Path(__file__).with_name("cluster_cases.py")))
