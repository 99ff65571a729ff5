from tests.reaper.conftest import backend

__all__ = ["backend"]
