import pytest

for package in ("starlette", "uvicorn", "prometheus_client"):
    pytest.importorskip(package)
