"""Builds the dashboard and serves it."""

from __future__ import annotations

import argparse
import errno
import gc
import logging
import os
import pkgutil
import socket
import threading
from functools import partial
from importlib import import_module
from pathlib import Path

import dash
import flask
import waitress
from flask_bootstrap import Bootstrap5

from pages.access import PASSWORD_VARIABLE, is_loopback, refuse_strangers
from tsa_engine.errors import InputError

ROOT = Path(__file__).parent
STYLESHEETS = [
    "/bootstrap/static/css/bootstrap.min.css",
    "/bootstrap/static/css/font/bootstrap-icons.min.css",
]
# The browser itself holds every page to this server. Dash and Plotly need inline and generated code.
CONTENT_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'"


def create_app(password: str = "") -> dash.Dash:
    """The dashboard. Pages register themselves globally, so a process builds it once."""
    server = flask.Flask(__name__, static_folder=None, static_url_path="/static")
    Bootstrap5(server)
    server.before_request(partial(refuse_strangers, password))

    @server.after_request
    def confine_to_this_server(response: flask.Response) -> flask.Response:
        response.headers["Content-Security-Policy"] = CONTENT_POLICY
        return response

    app = dash.Dash(
        __name__,
        server=server,  # type: ignore[arg-type]  # Dash documents this, but does not annotate it
        title="Swingwatch",
        update_title="",
        use_pages=True,
        pages_folder="",
        assets_folder=str(ROOT / "assets"),
        external_stylesheets=STYLESHEETS,
        suppress_callback_exceptions=True,
    )
    # Dash's own loader runs a page outside `sys.modules`, which breaks dataclasses and can run it twice.
    for module in pkgutil.iter_modules([str(ROOT / "pages")], "pages."):
        import_module(module.name)
    for name, page in dash.page_registry.items():
        page["layout"] = import_module(name).layout
    app.layout = import_module("pages.shell").layout
    return app


def listen(host: str, port: int) -> socket.socket:
    """Claim the address, or exit with a plain message."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise SystemExit(
                f"Port {port} is in use: Swingwatch may be running already. Choose another with --port."
            ) from None
        raise SystemExit(f"Cannot listen on {host}, port {port}: {error}") from None


def warm_up() -> None:
    """Once the simulator is ready, have the models ready too."""
    from pages import engine
    from tsa_engine.workspace.warming import keep_models_warm

    engine.warmed.wait()
    gc.freeze()  # each full collection would otherwise stop every request to walk the libraries' objects
    keep_models_warm(engine.workspace(), engine.DEFAULT_GRID)


def main() -> None:
    parser = argparse.ArgumentParser(prog="swingwatch", description="Serve the Swingwatch dashboard.")
    parser.add_argument("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8050, help="0 picks a free one (default: %(default)s)")
    arguments = parser.parse_args()
    password = os.environ.get(PASSWORD_VARIABLE, "")
    if not (password or is_loopback(arguments.host)):
        raise SystemExit(f"Others could reach Swingwatch at {arguments.host}. Set {PASSWORD_VARIABLE} first.")
    listener = listen(arguments.host, arguments.port)
    host, port = listener.getsockname()[:2]

    app = create_app(password)

    from pages import engine
    from tsa_engine.formats.tables import MAX_FILE_BYTES

    try:
        engine.start()
    except InputError as error:
        raise SystemExit(str(error)) from None
    threading.Thread(target=warm_up, name="warm-models", daemon=True).start()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a page's first load always queues
    print(f"Swingwatch is at http://{f'[{host}]' if ':' in host else host}:{port}/", flush=True)
    waitress.serve(
        app.server,
        sockets=[listener],
        threads=12,
        connection_limit=500,  # each browser keeps up to six open, and the default is 100
        max_request_body_size=MAX_FILE_BYTES + 1,  # or a body is taken in whole before a page can refuse it
        _quiet=True,
    )


if __name__ == "__main__":
    main()
