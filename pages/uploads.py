"""Taking in a table from `assets/uploads.js`, and keeping it in the workspace."""

from __future__ import annotations

import dash
import flask

from pages import engine
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import read_table
from tsa_engine.formats.tables.limits import check_bytes
from tsa_engine.workspace.own_tables import OwnTables


def upload_address(folder: str) -> str:
    """Serve uploads into this folder of the workspace. Call it once for each, as its page is imported."""

    def upload() -> dict[str, str]:
        name = flask.request.args["name"]
        try:
            check_bytes(name, flask.request.content_length or 0)
            content = flask.request.get_data()
            return {"table": OwnTables(engine.workspace(), folder).add(content, read_table(content, name))}
        except InputError as error:
            return {"kind": "error", "text": str(error)}

    dash.get_app().server.add_url_rule(f"/_{folder}", f"upload-{folder}", upload, methods=["POST"])
    return f"/_{folder}"
