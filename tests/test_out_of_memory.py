"""Memory that runs out is a `MemoryError`, after which the same call works with more of it."""

import sys

import pytest
from support import run_python

if sys.platform != "linux":
    pytest.skip("needs Linux's cap on address space", allow_module_level=True)

from memory_cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_every_cap_gives_the_answer_or_a_memory_error(name):
    n_failures = run_python("import sys, memory_cases; memory_cases.sweep(sys.argv[1], 20 << 20)", name)
    assert int(n_failures) > 0
