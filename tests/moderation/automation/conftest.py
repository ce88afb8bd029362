import pytest

from tests.support.automating import Automating


@pytest.fixture
def desk():
    return Automating()
