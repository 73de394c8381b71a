"""Logging in to hanab.live, and staying connected under its rate limit."""

import asyncio
import json
import logging
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp

from guiderail.errors import GuiderailError
from guiderail.io.text import plain
from guiderail.studies.hanabi.commands.people.bot import Bot

PAUSE_SECONDS = 1 / 80  # after each message; the server bans whoever keeps above 100 a second
FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0  # seconds before connecting again
HEARTBEAT_SECONDS = LOGIN_SECONDS = 30
MAX_BYTES = 16_000_000  # of a message

log = logging.getLogger(__name__)


def site_of(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"https://{url}")
        scheme = {"ws": "http", "wss": "https"}.get(parts.scheme, parts.scheme)
        if scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc:
            return f"{scheme}://{parts.netloc}"
    raise GuiderailError("--url should be the site's address alone, such as https://hanab.live")


async def stay_connected(bot: Bot, site: str, name: str, password: str) -> None:
    """For ever. Only a first connection that fails, or a refused login, is an error."""
    wait, clock = 0.0, asyncio.get_running_loop().time
    while True:
        began, cause = clock(), "the server closed it"
        try:
            await _session(bot, site, {"username": name, "password": password, "version": "bot"})
        except (aiohttp.ClientError, TimeoutError, ConnectionError) as error:
            cause = plain(str(error) or type(error).__name__)
        if not bot.name:
            raise GuiderailError(f"could not connect to {site}: {cause}")
        wait = (
            FIRST_WAIT
            if clock() - began > LONGEST_WAIT
            else min(2 * wait or FIRST_WAIT, LONGEST_WAIT)
        )
        log.warning("the connection was lost (%s); trying again in %.0f s", cause, wait)
        await asyncio.sleep(wait)


async def _session(bot: Bot, site: str, form: dict[str, str]) -> None:
    jar = aiohttp.CookieJar(unsafe=True)  # which only lets a numeric address set the cookie too
    timeout = aiohttp.ClientTimeout(total=LOGIN_SECONDS)
    async with aiohttp.ClientSession(cookie_jar=jar, timeout=timeout, trust_env=True) as web:
        # A redirect would take the password elsewhere.
        async with web.post(f"{site}/login", data=form, allow_redirects=False) as answer:
            if answer.status == 401:
                why = (await answer.content.read(500)).decode(errors="replace").strip()
                raise GuiderailError(
                    f"the login was refused: {why.replace(form['password'], '...')}"
                )
            if answer.status != 200:
                raise aiohttp.ClientError(f"its login page answered {answer.status}")
        options = {"heartbeat": HEARTBEAT_SECONDS, "max_msg_size": MAX_BYTES}
        async with web.ws_connect(f"{site}/ws", **options) as socket:  # type: ignore[call-overload]
            log.info("connected. To play, create a table and send: /pm %s /join", form["username"])
            async for message in socket:
                if message.type == aiohttp.WSMsgType.TEXT:
                    for reply in _replies(bot, message.data):
                        await socket.send_str(reply)
                        await asyncio.sleep(PAUSE_SECONDS)


def _replies(bot: Bot, frame: str) -> list[str]:
    command, _, text = frame.partition(" ")
    try:
        replies = bot.hear(command, json.loads(text or "null"))
        return [f"{name} {json.dumps(data)}" for name, data in replies]
    except (ValueError, TypeError, LookupError, RecursionError):
        log.warning("a message '%s' was not understood", plain(command[:40]))
        return []
