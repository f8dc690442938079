"""The verifier as an HTTP service. It needs the extra `serve`."""

from reqlang.errors import needing_extra

with needing_extra("serve", "FastAPI, uvicorn and prometheus-client"):
    import fastapi  # noqa: F401
    import prometheus_client  # noqa: F401
    import uvicorn  # noqa: F401

from reqlang.serve.app import create_app

__all__ = ["create_app"]
