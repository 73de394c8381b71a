"""The console's web server: on loopback, and closed to anyone without its token."""

import base64
import io
import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, render_template_string, request
from pydantic import Field, ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from guiderail.envs.wildfire import picture
from guiderail.envs.wildfire.island import BOUNDARY, REGIONS, region_at
from guiderail.envs.wildfire.measures import NO_TARGET, POSITION, TANK, Frame
from guiderail.io.settings import fault_in_words
from guiderail.studies.wildfire.commands.console.order_queue import OrderQueue
from guiderail.studies.wildfire.guidance.orders.task_lines import region_name
from guiderail.study import Settings

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 10_000
SIDE = 640
SHOWN = "id", "text", "state", "story"  # of an order
POLICY = (
    "default-src 'none'; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'"
)


class Wish(Settings):
    order: str | None = None
    paused: bool | None = None
    speed: int | None = Field(None, ge=0, le=10_000)
    stop: bool = False
    confirm: int | None = None  # an order's id
    cancel: int | None = None


def make_app(queue: OrderQueue, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    # Another site's name, pointed at this machine, must not count as the console's own.
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES)

    @app.before_request
    def require_token() -> None:
        given = request.headers.get("X-Token") or request.args.get("token", "")
        if not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the address that the console printed, with its token.")

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(
            {
                "Cache-Control": "no-store",
                "Referrer-Policy": "no-referrer",
                "X-Content-Type-Options": "nosniff",
            }
        )
        return response

    @app.get("/")
    def page() -> Response:
        nonce = secrets.token_urlsafe()
        regions = map(region_name, range(len(REGIONS)))
        template = Path(__file__).with_suffix(".html").read_text("utf-8")
        text = render_template_string(template, nonce=nonce, queue=queue, regions=regions)
        return Response(text, headers={"Content-Security-Policy": POLICY.format(nonce)})

    @app.get("/state")
    def state() -> dict[str, Any]:
        found = {"paused": queue.paused, "speed": queue.speed, "outcome": queue.outcome}
        seen = request.args.get("seen", 0, int)
        news = queue.changes[seen:]
        orders = {order.id: {name: getattr(order, name) for name in SHOWN} for order in news}
        found |= {"orders": list(orders.values()), "seen": seen + len(news)}
        if moment := queue.moment:
            found |= {"episode": moment.episode, "step": int(moment.frame.clock)}
            found |= {"map": _data_url(moment.frame), "planes": list(_planes(moment.frame))}
        return found

    @app.post("/wish")
    def wish() -> dict[str, Any]:
        try:
            wanted = Wish.model_validate_json(request.get_data())
        except ValidationError as error:
            abort(400, fault_in_words(error))
        wishes: list[tuple[Any, Callable[[Any], str | None]]] = [
            (wanted.order, queue.hear),
            (wanted.confirm, queue.confirm),
            (wanted.cancel, queue.cancel),
        ]
        for value, grant in wishes:
            if value is not None and (refusal := grant(value)):
                abort(400, refusal)
        queue.paused = queue.paused if wanted.paused is None else wanted.paused
        queue.speed = queue.speed if wanted.speed is None else wanted.speed
        if wanted.stop:
            queue.stopping.set()
        return {}

    return app


def _data_url(frame: Frame) -> str:
    file = io.BytesIO()
    picture.draw(frame, SIDE).save(file, "png", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _planes(frame: Frame) -> Iterator[dict[str, Any]]:
    for plane, (obs, target) in enumerate(zip(frame.vector, frame.target, strict=True)):
        flown = "policy" if target == NO_TARGET else f"autopilot, to the {region_name(target)}"
        region = region_name(region_at((BOUNDARY * obs[POSITION]).tolist()))
        tank = "full" if obs[TANK] else "empty"
        cells = [str(plane), region, tank, "finished" if frame.finished[plane] else flown]
        yield {"cells": cells, "at": obs[POSITION].tolist(), "flying": not frame.finished[plane]}


@contextmanager
def serving(queue: OrderQueue, port: int) -> Iterator[str]:
    """Gives the page's address."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its lines would hold the token
    token = secrets.token_urlsafe(24)
    server = make_server(HOST, port, make_app(queue, token), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://{HOST}:{server.port}/?token={token}"
    finally:
        server.shutdown()
