"""Errors as RFC 9457 problem details."""

from datetime import UTC, datetime
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException


def problem(request: Request, status: int, detail: str, **more: object) -> JSONResponse:
    body = {
        "type": "about:blank",
        # Python renamed 422 in 3.13.
        "title": "Unprocessable Content" if status == 422 else HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        "instance": request.url.path,
        "timestamp": datetime.now(UTC).isoformat(),
        **more,
    }
    return JSONResponse(body, status, media_type="application/problem+json")


def install(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> JSONResponse:
        return problem(request, error.status_code, error.detail)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        faults = [
            {"pointer": "#/" + "/".join(map(str, fault["loc"][1:])), "detail": fault["msg"]}
            for fault in error.errors()
        ]
        return problem(request, 422, "The request is not valid.", errors=faults)
