import pytest

for package in ("fastapi", "uvicorn", "prometheus_client"):
    pytest.importorskip(package)
