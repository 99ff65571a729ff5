import pytest

from tests.tasks.support import start
from tests.tasks.test_diffing import compare_two_tasks


@pytest.mark.parametrize("parked", ["", "ab"])
def test_two_tasks_are_compared(repo, parked):
    for name in "ab":
        start(name, f"echo {name} > {name}; jj commit -m {name}; echo from {name} > both")
    compare_two_tasks(parked)
