"""Who may reach the server."""

from __future__ import annotations

import hmac
import ipaddress
from urllib.parse import urlsplit

import flask

PASSWORD_VARIABLE = "SWINGWATCH_PASSWORD"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refuse_strangers(password: str) -> flask.Response | None:
    """Runs before every request. With no password, only this machine's own pages are answered."""
    request = flask.request
    # Other web sites, open in the same browser, must not read or change the workspace. The scheme is not
    # compared, since a proxy may have taken off TLS.
    own_page = request.origin is None or request.origin.partition("://")[2] == request.host
    if not own_page or not (password or is_loopback(urlsplit(f"//{request.host}").hostname or "")):
        return flask.Response("Swingwatch answers only its own pages.", 403, mimetype="text/plain")
    given = (request.authorization and request.authorization.password) or ""
    if password and not hmac.compare_digest(given.encode(), password.encode()):
        challenge = {"WWW-Authenticate": 'Basic realm="Swingwatch", charset="UTF-8"'}
        return flask.Response("Swingwatch needs its password.", 401, challenge, mimetype="text/plain")
    return None
