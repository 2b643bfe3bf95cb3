"""The answer to a callback or a request that fails. `assets/failures.js` shows it."""

from __future__ import annotations

from typing import Any

import dash
import flask
from werkzeug.exceptions import HTTPException

from tsa_engine.failures import known_cause, plain_message


@dash.get_app().server.errorhandler(Exception)
def explain(error: Exception) -> Any:
    if isinstance(error, HTTPException):
        return error
    if known_cause(error) is None:
        flask.current_app.logger.error("%s failed", flask.request.path, exc_info=error)
    return {"kind": "error", "text": plain_message(error)}, 500
