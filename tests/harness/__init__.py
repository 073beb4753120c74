"""What the tests share: building programs, running them anywhere, and comparing the bits."""

import pytest

pytest.register_assert_rewrite("tests.harness.running")
